"""Undoes what a browser does to a page when it saves it."""

import email
import html
import plistlib
import re

#: Comments, scripts and styles, which browsers and their extensions add. One that never ends takes the rest.
_UNSEEN = re.compile(r"<!--.*?(?:-->|\Z)|<(script|style|title)\b.*?(?:</\1\s*>|\Z)", re.DOTALL | re.I)
_BLOCK = re.compile(r"</?(?:h[1-6]|pre|table|body)\b[^<>]*>", re.I)
_TAG = re.compile(r"<[^<>]*>")
_MHTML, _WEB_ARCHIVE = (b"From: ", b"MIME-Version: "), b"bplist00"


def is_wrapped(data: bytes) -> bool:
    return data.startswith((*_MHTML, _WEB_ARCHIVE))


def unwrapped(data: bytes) -> bytes:
    """The page inside Chrome's single file or Safari's web archive. Anything else stays as it is."""
    page = None
    try:
        if data.startswith(_WEB_ARCHIVE):
            page = plistlib.loads(data)["WebMainResource"]["WebResourceData"]
        elif data.startswith(_MHTML):
            parts = email.message_from_bytes(data).walk()
            page = next(p for p in parts if p.get_content_type() == "text/html").get_payload(decode=True)
    except (LookupError, RecursionError, StopIteration, TypeError, ValueError):
        return data
    return page if isinstance(page, bytes) else data


def visible(markup: str) -> str:
    return _UNSEEN.sub("", markup)


def words_of(markup: str) -> str:
    """On one line, since Firefox wraps long ones."""
    return " ".join(html.unescape(_TAG.sub("", markup)).split())


def lines_of(markup: str) -> list[str]:
    """One for each heading, and for each text between them."""
    return list(filter(None, map(words_of, _BLOCK.split(visible(markup)))))
