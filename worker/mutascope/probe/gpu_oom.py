"""Recognises a GPU out-of-memory error, which another process may have caused."""

from __future__ import annotations

import contextlib
import re

OUT_OF_MEMORY = re.compile(
    r"(?:CUDA|HIP|XPU|MPS backend)(?: error:| failure(?: \d+)?)? '?out of memory|OutOfMemoryError"
    r"|_STATUS_ALLOC_FAILED|cudaErrorMemoryAllocation|CUDA_ERROR_OUT_OF_MEMORY|RESOURCE_EXHAUSTED"
    r"|out of GPU memory"
)
_MAX_CAUSES = 20


def marked(message: str, error: BaseException | None, output: str = "") -> str:
    """Prefix the message with a note if only a chained exception or the output shows a GPU OOM error."""
    texts = [output]
    while error is not None and len(texts) <= _MAX_CAUSES:
        with contextlib.suppress(Exception):
            texts.append(f"{type(error).__name__}: {error}")
        error = error.__cause__ or error.__context__
    if not OUT_OF_MEMORY.search(message) and any(map(OUT_OF_MEMORY.search, texts)):
        return f"After running out of GPU memory: {message}"
    return message
