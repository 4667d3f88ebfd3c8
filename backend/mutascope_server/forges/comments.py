"""Creates our one comment on a pull request, or edits it in place."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from .documents import Document
from .model import ForgeError


class CommentThread(NamedTuple):
    """The comments of one pull request."""

    #: Lists the comments, oldest first.
    comments: Callable[[], Iterable[Document]]
    is_ours: Callable[[Document], bool]
    add: Callable[[str], Document]
    edit: Callable[[str, str], Document]

    def put(self, marker: str, body: str, known_id: str | None) -> str:
        if not marker or not body.startswith(marker):
            raise ValueError("A comment must start with its marker, or it is never found again.")
        # A 403 means that we wrote the comment under an earlier account, and can no longer edit it.
        if known_id and known_id.isdecimal() and self._edited(known_id, body, unless=(403, 404)):
            return known_id
        # Searching by marker also finds a comment that we posted although the response never arrived.
        for comment in self.comments():
            text = comment.get("body")
            if isinstance(text, str) and text.startswith(marker) and self.is_ours(comment):
                found = str(comment.id("id"))
                if text.rstrip() == body.rstrip() or self._edited(found, body, unless=(404,)):
                    return found
        return str(self.add(body).id("id"))

    def _edited(self, comment: str, body: str, unless: tuple[int, ...]) -> bool:
        try:
            self.edit(comment, body).id("id")
        except ForgeError as error:
            if error.is_refusal and error.status in unless:
                return False
            raise
        return True
