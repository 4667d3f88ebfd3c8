"""What someone has changed in a form of settings.

Each field has a hidden twin with the value that the page showed. Only a field that differs from its twin is
saved, so that an older tab cannot undo what was changed since it was opened.
"""

import dataclasses
from collections.abc import Mapping

from mutascope.report.review.gates import Gates


def shown(form: Mapping[str, str], name: str) -> str | None:
    return form.get(f"shown-{name}")


def text(form: Mapping[str, str], name: str) -> str | None:
    """None if it was left alone."""
    typed = form.get(name)
    return None if typed == shown(form, name) else typed


def switch(form: Mapping[str, str], name: str) -> bool | None:
    """Of a checkbox, which a browser sends only if it is ticked. None if it was left alone."""
    is_on, before = name in form, shown(form, name)
    return None if before is not None and bool(before) == is_on else is_on


def gates(form: Mapping[str, str], typed: str, stored: str) -> str:
    """The stored gates, with those that were changed in the form. Each gate is a setting of its own."""
    if (before := shown(form, "gates")) is None:
        return typed
    old, new = (dataclasses.asdict(Gates.parse(each)) for each in (before, typed))
    changed = {name: value for name, value in new.items() if value != old[name]}
    return str(dataclasses.replace(Gates.parse(stored), **changed))
