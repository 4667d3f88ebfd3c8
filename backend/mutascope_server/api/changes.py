"""What the routes that change something share: proof of who asks, and a small JSON body."""

from typing import Any

from fastapi import Depends, HTTPException, Request
from pydantic import BaseModel, ValidationError

from mutascope.report.fields import parse_json
from mutascope.text import decode
from mutascope_server.access.guards import Who, require_proof
from mutascope_server.intake.receiving import chunks

MAX_BYTES = 2**16


def _proof(request: Request, caller: Who) -> None:
    require_proof(request, caller, "This")


PROVEN = [Depends(_proof)]


def json_body(shape: type[BaseModel], example: str) -> Any:
    """Whatever the Content-Type, since `curl -d` sends another."""

    async def read(request: Request) -> BaseModel:
        body = b"".join([chunk async for chunk in chunks(request, MAX_BYTES)])
        try:
            text = decode(body).strip()
            return shape.model_validate(parse_json(text) if text else {})
        except ValidationError as error:
            fault = error.errors()[0]
            raise HTTPException(
                422, f"{'.'.join(map(str, fault['loc'])) or 'The body'}: {fault['msg']}."
            ) from None
        except ValueError as error:
            raise HTTPException(400, f"The body is not JSON such as {example}: {error}.") from None

    return Depends(read)


def described(shape: type[BaseModel]) -> dict[str, Any]:
    """Such a body, for the OpenAPI document."""
    return {"requestBody": {"content": {"application/json": {"schema": shape.model_json_schema()}}}}
