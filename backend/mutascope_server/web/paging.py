"""One page of a long list."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from sqlalchemy import Select
from sqlalchemy.orm import Session

from mutascope_server.db.database import count_rows

T = TypeVar("T")


@dataclass(frozen=True)
class ListPage(Generic[T]):
    number: int
    size: int
    total: int
    items: Sequence[T] = ()

    @property
    def last(self) -> int:
        return max(1, -(-self.total // self.size))

    @property
    def offset(self) -> int:
        return (self.number - 1) * self.size


def nearest_page(number: int, size: int, total: int) -> ListPage[Any]:
    """Return the existing page that is nearest to `number`, without its items."""
    return ListPage(max(1, min(number, ListPage(1, size, total).last)), size, total)


def page_of(items: Sequence[T], number: int, size: int) -> ListPage[T]:
    page = nearest_page(number, size, len(items))
    return replace(page, items=items[page.offset : page.offset + size])


def page_of_rows(session: Session, query: Select[T], number: int, size: int) -> ListPage[T]:
    page = nearest_page(number, size, count_rows(session, query))
    return replace(page, items=session.scalars(query.offset(page.offset).limit(size)).all())
