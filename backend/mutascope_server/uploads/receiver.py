"""Spools an upload's body to disk, and limits how many uploads are processed at once."""

import asyncio
import re
import tempfile
from pathlib import Path

import anyio
from fastapi import HTTPException, Request
from sqlalchemy import Engine

from mutascope.errors import BadInput
from mutascope.formats.importers import MAX_BYTES, gunzip
from mutascope.formats.importers.archives import is_packed
from mutascope_server.db.database import DatabaseUnavailable
from mutascope_server.uploads.store import NAME, StoredUpload, Upload, take
from mutascope_server.uploads.worker_process import take_in_subprocess
from mutascope_server.web.request_body import chunks

#: The limit on uploads that are arriving or waiting.
MAX_PENDING = 100
#: Plain text up to this size is read in the server's own process.
SMALL_BYTES = 4 * 2**20
#: An upload's process may use BASE_MEMORY, plus MEMORY_PER_BYTE for each byte of the upload.
BASE_MEMORY, MEMORY_PER_BYTE = 2**30, 12

#: For that limit, a compressed upload counts as at most this many times the size that was sent.
_USUAL_RATIO = 100
GZIP = b"\x1f\x8b"


class UploadReceiver:
    def __init__(self, engine: Engine, folder: Path | None) -> None:
        self._engine, self._folder, self._pending = engine, folder, 0
        self._small, self._large = anyio.CapacityLimiter(4), anyio.CapacityLimiter(2)

    async def receive(self, request: Request, upload: Upload) -> StoredUpload:
        encoding = request.headers.get("content-encoding", "").strip().lower()
        if encoding not in ("", "identity", "gzip", "x-gzip"):
            raise HTTPException(415, f"The Content-Encoding {encoding} is not known here. Use gzip.")
        if self._pending >= MAX_PENDING:
            raise HTTPException(429, f"{MAX_PENDING} uploads are waiting already.", {"Retry-After": "10"})
        self._pending += 1
        try:
            if self._folder:
                self._folder.mkdir(0o700, exist_ok=True)  # The system may delete old temporary folders.
            with tempfile.TemporaryDirectory(prefix="mutascope-upload-", dir=self._folder) as folder:
                path, sent = await self._spool(request, Path(folder), is_gzip="gzip" in encoding)
                return await self._take(path, sent, upload)
        except asyncio.CancelledError:
            raise DatabaseUnavailable("The server is stopping.") from None
        except OSError as error:
            raise DatabaseUnavailable(f"The server cannot hold the upload: {error.strerror}.") from None
        finally:
            self._pending -= 1

    async def _spool(self, request: Request, folder: Path, is_gzip: bool) -> tuple[Path, int]:
        """Write the body to a file and gunzip it. Return the file, and the size that was sent."""
        path = folder / "body"
        with path.open("wb") as file:
            async for chunk in chunks(request, MAX_BYTES):
                file.write(chunk)
        head, sent = _head(path), path.stat().st_size
        if head.startswith(GZIP):
            await anyio.to_thread.run_sync(gunzip, path, folder / "plain", NAME, limiter=self._small)
            path.unlink()
            return folder / "plain", sent
        if is_gzip:
            raise BadInput(f"{NAME} is not gzip, although its Content-Encoding says so.")
        if re.match(rb"--\S+\r\ncontent-disposition: form-data", head, re.IGNORECASE):
            raise BadInput(
                f"{NAME} is a form. Send the file as the body, as with `curl --data-binary @FILE`."
            )
        return path, sent

    async def _take(self, path: Path, sent: int, upload: Upload) -> StoredUpload:
        size, head = path.stat().st_size, _head(path)
        if is_packed(head):
            size = MAX_BYTES
        elif size <= SMALL_BYTES and not head.startswith(b"SQLite"):
            return await anyio.to_thread.run_sync(take, self._engine, path, upload, limiter=self._small)
        memory = BASE_MEMORY + MEMORY_PER_BYTE * min(size, _USUAL_RATIO * sent)
        return await anyio.to_thread.run_sync(
            take_in_subprocess, self._engine.url, path, upload, memory, limiter=self._large
        )


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(512)
