"""One page of a long list."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PagePosition:
    number: int
    size: int
    total: int

    @classmethod
    def nearest(cls, number: int, size: int, total: int) -> "PagePosition":
        return cls(max(1, min(number, cls(1, size, total).last)), size, total)

    @property
    def last(self) -> int:
        return max(1, -(-self.total // self.size))

    @property
    def offset(self) -> int:
        return (self.number - 1) * self.size
