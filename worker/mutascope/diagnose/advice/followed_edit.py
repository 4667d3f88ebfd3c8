"""A survivor's edit with all that is known about it, which the advice for each cause works from."""

import ast
import re
from collections.abc import Container
from dataclasses import dataclass
from functools import cached_property

from mutascope.diagnose.advice.conditions import leading_to
from mutascope.diagnose.advice.steps import StepWriter
from mutascope.diagnose.advice.weak_inputs import EditContext, Weakness, weaknesses
from mutascope.diagnose.definitions import Definitions
from mutascope.diagnose.edit_site import EditSite
from mutascope.diagnose.observed import Trail
from mutascope.mutate.generate import Candidate
from mutascope.probe.follow_protocol import Difference, Level
from mutascope.probe.following.log import FILES, OUTPUT, RAISES, VALUE
from mutascope.report.sections.evidence import ValuePair
from mutascope.syntax.queries import FunctionNode, quoted


@dataclass
class FollowedEdit:
    candidate: Candidate
    site: EditSite
    trail: Trail
    definitions: Definitions
    #: The lines of the mutant's file that tests have run.
    ran: Container[int]

    @cached_property
    def writer(self) -> StepWriter:
        site = self.site
        return StepWriter(
            site.source, site.old, leading_to(site.source, site.old, self.ran) if self.is_unreached else ()
        )

    @property
    def is_unreached(self) -> bool:
        """Whether the tests run its statement, but skip the expression, as in one half of `a if b else c`."""
        return self.site.is_wrapped and bool(self.trail["followed"]) and not self.trail["hits"]

    @property
    def is_no_longer_called(self) -> bool:
        """Whether the function ran only through the removed decorator, as a property does."""
        found = self.difference("expression") or {}
        return self.operator == "remove-decorator" and found.get("mutant") == "0 times"

    @property
    def operator(self) -> str:
        return self.candidate.mutant.operator

    @property
    def line(self) -> int:
        return self.candidate.mutant.start.line

    @property
    def old_text(self) -> str:
        return self.site.source.text[slice(*self.candidate.span)]

    @cached_property
    def target(self) -> ast.expr | None:
        """The variable or attribute that is assigned the very value which the mutant changes."""
        old = self.site.old
        match old if isinstance(old, ast.stmt) else self.site.source.parents.get(old):
            case ast.Assign(targets=[target]) | ast.AnnAssign(target=target):
                return target
            case ast.AugAssign(target=target) if isinstance(old, ast.stmt):
                return target
        return None

    @property
    def name(self) -> str:
        """What to call the changed value, in backticks."""
        if self.site.parameter or self.site.hook == "body":
            return f"`{self.site.parameter or self.writer.name}`"
        return quoted(self.target or self.site.old, 60)

    @cached_property
    def weaknesses(self) -> list[Weakness]:
        """Traits of all inputs that may hide the edit. They are claimed only if every test was sampled."""
        facts, nodes = self.trail.get("inputs"), self.site.source.path_to(self.candidate.span)
        is_in_body = any(isinstance(node, FunctionNode) for node in nodes[:-1]) and not self.site.parameter
        if not facts or not is_in_body or self.trail["obstacle"]:
            return []
        return weaknesses(EditContext(nodes, self.old_text, self.candidate.mutant.replacement, facts))

    def mentions_locals(self, text: str) -> bool:
        return any(map(self.writer.inputs.is_local, re.findall(r"(?<![\w.])[^\W\d]\w*(?!\w|=[^=])", text)))

    def difference(self, level: Level) -> Difference | None:
        return self.trail["differences"].get(level)

    def named(self, found: Difference, with_arguments: bool = False) -> str:
        """What differed, as a test would write it."""
        variable, within = found["variable"], found["path"] + found.get("element", "")
        call = found["call"] if with_arguments else found["call"].partition("(")[0] + "()"
        if variable == VALUE and found["level"] == "expression":
            whole = self.name.strip("`") if self.site.hook != "body" else call
            return (
                f"({whole}){within}"
                if within and not re.fullmatch(r"[\w.]+|[\w.]+\(.*\)", whole)
                else whole + within
            )
        if variable == VALUE:
            return (f"next({call})" if found["kind"] == "item" else call) + within
        if variable == RAISES:
            return f"the error of {call}" if within else call
        if variable in (OUTPUT, FILES):
            name = found["path"].partition("]")[0].strip("['")
            return f"the file {name}" if variable == FILES else f"the captured {name}"
        return variable + within

    def values(self) -> list[ValuePair]:
        pairs = []
        for level in ("expression", "function", "test"):
            if found := self.difference(level):
                name = self.named(found, with_arguments=True)
                pair = ValuePair(at=level, name=name, original=found["original"], mutant=found["mutant"])
                pairs.append(pair | {"test": found["test"]} if found["test"] else pair)
        return pairs
