"""Reads a request's body, within limits on its size and on how long the client may pause."""

import re
from collections.abc import AsyncIterator

import anyio
from fastapi import HTTPException, Request

from mutascope.errors import TooLarge

IDLE_SECONDS = 60


async def chunks(request: Request, limit: int) -> AsyncIterator[bytes]:
    too_large = TooLarge(f"The request's body is larger than the limit of {limit:,} bytes.")
    announced = request.headers.get("content-length", "")
    if re.fullmatch("[0-9]{1,30}", announced) and int(announced) > limit:
        raise too_large
    stream, size = request.stream(), 0
    while True:
        with anyio.move_on_after(IDLE_SECONDS) as wait:
            chunk = await anext(stream, None)
        if wait.cancelled_caught:
            raise HTTPException(408, f"No more of the request's body came for {IDLE_SECONDS} s.")
        if chunk is None:
            return
        size += len(chunk)
        if size > limit:
            raise too_large
        yield chunk


async def read_body(request: Request, limit: int) -> bytes:
    return b"".join([chunk async for chunk in chunks(request, limit)])
