"""Advice for code in a branch that no test takes: which inputs lead there."""

import ast
from collections.abc import Container

from mutascope.diagnose.advice import conditions
from mutascope.diagnose.advice.steps import StepWriter
from mutascope.diagnose.edit_site import EditSite
from mutascope.syntax import unparse


def step_for(site: EditSite, ran: Container[int]) -> str:
    """`ran` has the lines of the file that tests have run."""
    source = site.source
    around = [site.old, *source.ancestors(site.old)]
    statement = next((each for each in around if isinstance(each, ast.stmt)), site.old)
    writer = StepWriter(source, statement)
    way = conditions.leading_to(source, statement, ran)
    error = conditions.raised_by([statement]) if isinstance(statement, ast.Raise) else None
    # An edit of a condition also needs inputs on which the condition comes out otherwise.
    if site.hook == "truth" and (wanted := conditions.telling_apart(site.old, site.new)):
        wanted, error = conditions.deciding(source, site.old, wanted)
        way.append(wanted)
    handler = next((each for each in around if isinstance(each, ast.ExceptHandler)), None)
    if handler and handler.body[0].lineno not in ran:
        kind = f"`{unparse(handler.type)}`" if handler.type else "an error"
        cause = f"so that {kind} is raised in the `try` before line {handler.lineno}"
        return writer.meeting(way, error, cause)
    return writer.meeting(
        way, error, "" if way else f"with inputs that lead to line {getattr(statement, 'lineno', 1)}"
    )
