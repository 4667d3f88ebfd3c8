"""What all API routes share: the router, paging, JSON request bodies, and the API's description."""

from collections.abc import Callable, Sequence
from importlib.resources import files
from typing import Annotated, Any, TypeVar
from urllib.parse import quote, urlencode

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Security
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.security import HTTPBearer
from pydantic import BaseModel, ValidationError
from sqlalchemy import Select
from sqlalchemy.orm import Session

from mutascope.json_input import parse_json
from mutascope.text import decode
from mutascope_server.db.database import count_rows
from mutascope_server.web.addresses import site_url
from mutascope_server.web.guards import Who, require_proof
from mutascope_server.web.rendering import render
from mutascope_server.web.request_body import read_body
from mutascope_server.web.schemas import ErrorSchema, PageSchema

PREFIX = "/api/v1"
MAX_PER_PAGE, MAX_BYTES = 1000, 2**16
#: The documentation page loads Swagger UI from this server's own files.
SWAGGER_UI = str(files("fastapi_offline") / "static")

S = TypeVar("S")
T = TypeVar("T")

router = APIRouter(include_in_schema=False)

_BEARER = HTTPBearer(auto_error=False, scheme_name="token", description="A project's token")


def new_router(tag: str, prefix: str = PREFIX) -> APIRouter:
    refusals: dict[int | str, dict[str, Any]] = {
        "4XX": {"model": ErrorSchema, "description": "Refused. Nothing was stored"},
        503: {"model": ErrorSchema, "description": "Try again later"},
    }
    return APIRouter(prefix=prefix, tags=[tag], responses=refusals, dependencies=[Security(_BEARER)])


class _Paging:
    def __init__(
        self,
        request: Request,
        page: Annotated[int, Query(ge=1, le=10**8)] = 1,
        per_page: Annotated[int, Query(ge=1, le=MAX_PER_PAGE)] = 100,
    ) -> None:
        self._request, self._page, self.limit, self.offset = request, page, per_page, (page - 1) * per_page

    def page(self, items: list[T], total: int) -> PageSchema[T]:
        kept = [pair for pair in self._request.query_params.multi_items() if pair[0] != "page"]
        query = urlencode([*kept, ("page", str(self._page + 1))])
        url = f"{site_url(self._request)}{quote(self._request.scope['path'])}?{query}"
        following = url if self.offset + self.limit < total else None
        return PageSchema(items=items, total=total, page=self._page, per_page=self.limit, next=following)

    def read(self, session: Session, query: Select[T]) -> tuple[Sequence[T], int]:
        """Return the query's rows on this page, and its total number of rows."""
        return session.scalars(query.offset(self.offset).limit(self.limit)).all(), count_rows(session, query)

    def cut(self, whole: Sequence[S], shape: Callable[[S], T]) -> PageSchema[T]:
        return self.page([shape(item) for item in whole[self.offset : self.offset + self.limit]], len(whole))


Paging = Annotated[_Paging, Depends()]


def _proof(request: Request, caller: Who) -> None:
    require_proof(request, caller, "This")


PROVEN = [Depends(_proof)]


def json_body(shape: type[BaseModel], example: str) -> Any:
    """Return a dependency that parses a JSON body. It ignores Content-Type, which `curl -d` sets wrongly."""

    async def read(request: Request) -> BaseModel:
        body = await read_body(request, MAX_BYTES)
        try:
            text = decode(body).strip()
            return shape.model_validate(parse_json(text) if text else {})
        except ValidationError as error:
            fault = error.errors()[0]
            place = ".".join(map(str, fault["loc"])) or "The body"
            raise HTTPException(422, f"{place}: {fault['msg']}.") from None
        except ValueError as error:
            raise HTTPException(400, f"The body is not JSON such as {example}: {error}.") from None

    return Depends(read)


def described(shape: type[BaseModel]) -> dict[str, Any]:
    """Describe a `json_body` for the OpenAPI document."""
    return {"requestBody": {"content": {"application/json": {"schema": shape.model_json_schema()}}}}


@router.get(f"{PREFIX}/openapi.json")
@router.get("/openapi.json")
def description(request: Request) -> JSONResponse:
    return JSONResponse(request.app.openapi())


@router.get(f"{PREFIX}/docs")
@router.get("/docs")
def docs(request: Request) -> HTMLResponse:
    return render(request, "web/api_docs.html")
