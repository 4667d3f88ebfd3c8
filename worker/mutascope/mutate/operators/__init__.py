"""The built-in operators, and all that is needed to write another."""

from mutascope.mutate.names import full_name
from mutascope.mutate.operators import general, ml  # noqa: F401 - importing them declares their operators
from mutascope.mutate.operators.declaration import OPERATORS, Edit, Generator, Operator, operator
from mutascope.mutate.tree import Site

__all__ = ["OPERATORS", "Edit", "Generator", "Operator", "Site", "full_name", "operator"]
