"""The API's description, and Swagger UI for it from this server's own files."""

from importlib.resources import files

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse, JSONResponse

from mutascope_server.web.api import PREFIX
from mutascope_server.web.rendering import render

SWAGGER_UI = str(files("fastapi_offline") / "static")

router = APIRouter(include_in_schema=False)


@router.get(f"{PREFIX}/openapi.json")
@router.get("/openapi.json")
def description(request: Request) -> JSONResponse:
    return JSONResponse(request.app.openapi())


@router.get(f"{PREFIX}/docs")
@router.get("/docs")
def docs() -> HTMLResponse:
    return render("web/api_docs.html")
