"""Reads and writes Python code, also where it is written for a newer Python than the one that runs us."""

from mutascope.syntax.parser import parse
from mutascope.syntax.printer import unparse

__all__ = ["parse", "unparse"]
