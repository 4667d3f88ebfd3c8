"""Untrusted XML: no entities, and a limit on depth."""

import re
from typing import Any
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from mutascope.json_input import INT_LIMIT, MAX_DEPTH

# cosmic-ray copies test output into its XML unescaped, although XML forbids these characters.
_CONTROL = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f]")
_DECLARES = "it declares XML entities or attributes, which no report needs"


class _ShallowTree(TreeBuilder):
    depth = 0

    def start(self, tag: Any, attrs: Any, /) -> Any:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise ValueError("it is nested too deeply")
        return super().start(tag, attrs)

    def end(self, tag: str, /) -> Any:
        self.depth -= 1
        return super().end(tag)


def parse_xml(text: str) -> Element:
    if text.count("<") > max(1_000_000, len(text) // 12):
        raise ValueError("it is nested too deeply, or holds little but tags")
    parser: Any = DefusedXMLParser(target=_ShallowTree())
    parser.parser.AttlistDeclHandler = _refuse  # an attribute's default can inflate a document like an entity
    try:
        parser.feed(_CONTROL.sub("", text))
        root: Element = parser.close()
    except DefusedXmlException:
        raise ValueError(_DECLARES) from None
    except ParseError as error:
        raise ValueError(f"its XML is cut short or broken ({error})") from None
    return root


def _refuse(*_: object) -> None:
    raise ValueError(_DECLARES)


def attribute(element: Element, name: str) -> str:
    if not (value := element.get(name)):
        raise ValueError(f"a <{element.tag[:40]}> has no {name!r}")
    return value


def number(element: Element, name: str) -> int:
    value = attribute(element, name).strip()
    if not (value.isdecimal() and len(value) <= 10 and int(value) < INT_LIMIT):
        raise ValueError(f"{name}={value[:40]!r} of a <{element.tag[:40]}> is not a count or a line number")
    return int(value)


def stated(element: Element, name: str) -> int | None:
    return number(element, name) if element.get(name) else None
