"""Reads Python source for the rest of Mutascope, even if it is newer than the Python that runs us.

`source` decodes a file, `parse` turns it into an `ast` tree, and `unparse` turns a tree back into code.
`queries` and `spans` answer questions about nodes, and `scopes` about names. `tokens` reads code that need
not parse.
"""

from mutascope.syntax.parser import parse, try_parse
from mutascope.syntax.printer import unparse

__all__ = ["parse", "try_parse", "unparse"]
