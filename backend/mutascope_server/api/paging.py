"""The `page` and `per_page` of every list."""

from collections.abc import Callable, Sequence
from typing import Annotated, TypeVar
from urllib.parse import quote, urlencode

from fastapi import Depends, Query, Request

from mutascope_server.api.shapes import Page
from mutascope_server.site import site_url

MAX_PER_PAGE = 1000

S = TypeVar("S")
T = TypeVar("T")


class _Paging:
    def __init__(
        self,
        request: Request,
        page: Annotated[int, Query(ge=1, le=10**8)] = 1,
        per_page: Annotated[int, Query(ge=1, le=MAX_PER_PAGE)] = 100,
    ) -> None:
        self._request, self._page, self.limit, self.offset = request, page, per_page, (page - 1) * per_page

    def page(self, items: list[T], total: int) -> Page[T]:
        kept = [pair for pair in self._request.query_params.multi_items() if pair[0] != "page"]
        query = urlencode([*kept, ("page", str(self._page + 1))])
        url = f"{site_url(self._request)}{quote(self._request.scope['path'])}?{query}"
        following = url if self.offset + self.limit < total else None
        return Page(items=items, total=total, page=self._page, per_page=self.limit, next=following)

    def cut(self, whole: Sequence[S], shape: Callable[[S], T]) -> Page[T]:
        return self.page([shape(item) for item in whole[self.offset : self.offset + self.limit]], len(whole))


Paging = Annotated[_Paging, Depends()]
