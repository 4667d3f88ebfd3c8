"""The base class of the API's schemas, and the schemas of errors and of a page of a list."""

from datetime import UTC, datetime
from typing import Any, Generic, Self, TypeVar

from pydantic import BaseModel, Field

T = TypeVar("T")


class ApiModel(BaseModel):
    def __init_subclass__(cls) -> None:
        # The suffix tells a schema from the table of the same name. The OpenAPI document omits it.
        cls.__name__ = cls.__qualname__ = cls.__name__.removesuffix("Schema")
        super().__init_subclass__()

    @classmethod
    def from_row(cls, row: object, **own: Any) -> Self:
        """Fill the fields from `own`, or else from the attributes of `row`, whose times are in UTC."""
        values = {name: own[name] if name in own else getattr(row, name) for name in cls.model_fields}
        times = {name: each.replace(tzinfo=UTC) for name, each in values.items() if type(each) is datetime}
        return cls(**values | times)


class FaultSchema(ApiModel):
    status: int
    code: str = Field(examples=["not_found"])
    message: str


class ErrorSchema(ApiModel):
    error: FaultSchema


class PageSchema(ApiModel, Generic[T]):
    items: list[T]
    total: int
    page: int
    per_page: int
    next: str | None = Field(description="The URL of the following page")
