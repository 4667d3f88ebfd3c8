"""Tells the message of a check or a warning from the call alone, for helpers whose source is not at hand."""

import ast
import re

from mutascope.mutate.ignore.texts import is_text, wording
from mutascope.syntax.queries import last_name, words
from mutascope.text import vocabulary

_CHECKS = vocabulary("check assert require ensure enforce precondition invariant")
#: These also name functions on text, such as the verification of a signed `message`.
_WEAK_CHECKS = vocabulary("verify validate expect")
_REPORTS = vocabulary("warn warning deprecation deprecated info debug error fail")
#: A check with one of these words compares the text that it gets.
_COMPARING = vocabulary("""
    equal equals eq same in contains contain match matches regex regexp raises warns logs logged called
    startswith endswith output text string str message msg prompt spelling grammar
""")
#: A function with one of these words stores or filters reports, and makes none.
_HANDLING = vocabulary("""
    add append set get put update write save store record register send filter ignore suppress catch
    with is has on parse
""")
#: Words that a complaint has, and a shape pattern such as "batch in out" or a name has not.
_COMPLAINT = vocabulary("""
    must should shall cannot expected expect expects got invalid wrong bad required requires need needs
    unsupported unknown unexpected mismatch missing failed incompatible not too
""")


def is_message_keyword(name: str | None) -> bool:
    return words(name or "")[-1:] in (("msg",), ("message",), ("errmsg",))


def is_named_like_helper(name: str) -> bool:
    return _is_check(name) or _is_report(name)


def _is_check(name: str) -> bool:
    return any(word in _CHECKS or word in _WEAK_CHECKS or word.endswith("assert") for word in words(name))


def _is_report(name: str) -> bool:
    found = [word for word in words(name) if word != "once"]
    return bool(found) and (found[-1] in _REPORTS or found[0] == "warn") and _HANDLING.isdisjoint(found)


def is_message(call: ast.Call, argument: ast.expr | ast.keyword, name: str, is_declared: bool) -> bool:
    """Whether an argument is the message of the helper `name`. A declared helper needs no telling name."""
    keyword = argument.arg if isinstance(argument, ast.keyword) else None
    value = argument.value if isinstance(argument, ast.keyword) else argument
    if not is_text(value):
        return False
    text, named = wording(value).strip(), words(name)
    is_first = call.args[:1] == [argument]
    if _is_report(name) and not _is_check(name):
        return is_message_keyword(keyword) or (is_first and " " in text)
    if not (is_declared or _is_check(name)):
        return False
    is_complaint = " " in text and not _COMPLAINT.isdisjoint(re.findall(r"\w+", text.lower()))
    if keyword:
        is_sure = _WEAK_CHECKS.isdisjoint(named) and {"raises", "warns", "message"}.isdisjoint(named)
        return is_message_keyword(keyword) and (is_declared or is_sure or is_complaint)
    if is_first:
        return is_declared and is_complaint
    if not is_declared and not _COMPARING.isdisjoint(named):
        return False
    if isinstance(value, ast.Lambda) or is_complaint:
        return True
    # What follows a condition is its message, unless it is one word that may as well be an option.
    last, is_pair = "".join(named[-1:]), call.args[1:] == [argument]
    if is_pair and last.endswith("assert"):
        return True
    return is_pair and _is_condition(call.args[0]) and (" " in text or last in _CHECKS or is_declared)


def takes_message(name: str, variable: str) -> bool:
    """Whether the helper `name` takes a variable as its message, judging by the two names."""
    return is_message_keyword(variable) and is_named_like_helper(name) and _COMPARING.isdisjoint(words(name))


def _is_condition(node: ast.expr) -> bool:
    match node:
        case ast.Compare() | ast.UnaryOp(ast.Not()):
            return True
        case ast.BoolOp(_, values):
            return any(map(_is_condition, values))
    first = words(last_name(node))[:1]
    return first in (("is",), ("has",), ("all",), ("any",), ("isinstance",), ("callable",), ("hasattr",))
