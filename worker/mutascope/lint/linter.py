"""Applies the lint rules to the tests of a project."""

import contextlib
import functools
import re
from collections.abc import Container, Iterable, Iterator, Mapping

from mutascope.lint.analysis.fixtures import Fixtures
from mutascope.lint.analysis.layout import Conventions, ProjectLayout
from mutascope.lint.analysis.names import NameResolver
from mutascope.lint.collection.collected_test import CollectedTest
from mutascope.lint.collection.collector import StaticCollector
from mutascope.lint.collection.facts import FactsCache, Unit
from mutascope.lint.flaws import Flaw
from mutascope.lint.test_rules.accelerator_guards import asks_for_accelerator
from mutascope.lint.test_rules.always_skipped import is_opt_out, tests_skipping, unconditional_skips
from mutascope.lint.test_rules.degenerate_input import UniformInputs
from mutascope.lint.test_rules.duplicate import Duplicates, shadowed
from mutascope.lint.test_rules.no_assertion import no_assertion
from mutascope.report.sections.findings import Finding
from mutascope.syntax.scopes import CodeScope

_IGNORE = re.compile(r"#\s*mutascope:\s*ignore\b(?:\s*\[([^\]]*)\])?")


class Linter:
    """`files` maps the project's paths to their content. Each is read and parsed only when it is needed."""

    def __init__(
        self,
        files: Mapping[str, bytes],
        conventions: Conventions | None = None,
        tests: Iterable[str] = (),
        product: Container[str] = (),
    ) -> None:
        """Files in `tests` are always test code. Those in `product` are so only if named like tests."""
        conventions = conventions or Conventions()
        self._layout = ProjectLayout(files, conventions, tests, product)
        self._names = NameResolver(files, self._layout)
        self._units = FactsCache(self._names)
        self._fixtures = Fixtures(self._names)
        self._collector = StaticCollector(self._names, conventions)
        self.test = functools.cache(self._test)
        self.findings = functools.cache(self._findings)
        self.check_lines = functools.cache(self._check_lines)

    @property
    def unreadable(self) -> Mapping[str, str]:
        """The files that were needed so far and cannot be parsed, each with the cause."""
        return self._names.unreadable

    def is_test_code(self, path: str) -> bool:
        return self._layout.is_test_code(path)

    def _test(self, path: str, names: tuple[str, ...]) -> CollectedTest | None:
        """Return the test with the id `path::names`, or None if the source has no such definition."""
        if not (module := self._names.module(path)):
            return None
        scopes = [module]
        for name in names:
            found = self._names.attribute(scopes[-1], name) or self._names.member(scopes[-1], name)
            if scopes[-1].is_function or not found or not isinstance(found[0], CodeScope):
                return None
            scopes.append(found[0])
        if not scopes[-1].is_function:
            return None
        tools = self._names, self._units, self._fixtures
        return CollectedTest("::".join((path, *names)), scopes[-1], scopes[1:-1], module, tools)

    def tests(self, path: str) -> list[CollectedTest]:
        """Return the tests that pytest would collect from the file."""
        module = self._names.module(path)
        found = (self.test(path, names) for names in self._collector.collect(module)) if module else ()
        return [subject for subject in found if subject]

    def asks_for_accelerator(self, subject: CollectedTest) -> bool:
        return asks_for_accelerator(self._names, subject)

    def _findings(self, path: str) -> list[Finding]:
        """Return the findings on the file's tests, except for those that a comment silences."""
        found = (flaw.finding(test) for test, flaw in dict.fromkeys(self._flaws(path)))
        return [finding for finding in found if not self.is_silenced(finding)]

    def _flaws(self, path: str) -> Iterator[tuple[str, Flaw]]:
        seen: set[Unit] = set()
        duplicates = Duplicates(self._names)
        for subject in self.tests(path):
            with contextlib.suppress(RecursionError):  # an expression too deep to judge
                if is_opt_out(self._names, subject) or tests_skipping(subject):
                    continue
                if skips := list(unconditional_skips(self._names, subject)):
                    told = [(subject.id, skip.flaw) for skip in skips if not skip.is_for_accelerator]
                    yield from told[:1]
                    continue
                flaws = (*self._of_checks(subject, seen), *duplicates.flaws(subject))
                yield from ((subject.id, flaw) for flaw in flaws)
        if module := self._names.module(path):
            yield from shadowed(self._collector, module, path)

    def _of_checks(self, subject: CollectedTest, seen: set[Unit]) -> Iterator[Flaw]:
        # Report a helper's flaw once, and again only for a test that has no other check.
        reached = list(subject.walk(None if subject.checks_nothing else seen))
        facts = list(map(self._units.facts, reached))
        yield from (flaw for each in facts for flaw in each.flaws)
        inputs = UniformInputs(self._names, subject.function)
        if not subject.checks_nothing:
            yield from inputs.flaws(facts[0].real)
        elif not any(each.has_void_check for each in facts):
            yield from no_assertion(self._names, subject, reached, bool(inputs.uniform))

    def _check_lines(self, path: str) -> frozenset[int]:
        """Return the file's lines that hold a check which can fail, leaving out the body of a `with`."""
        module = self._names.module(path) if self.is_test_code(path) else None
        scopes = list(module.definitions) if module else []
        for scope in scopes:
            scopes += scope.definitions
        checks = (check for scope in scopes for check in self._units.facts(scope).checks)
        return frozenset(line for check in checks for line in check)

    def is_silenced(self, finding: Finding) -> bool:
        """Return whether `# mutascope: ignore` on the finding's line, or on its test's `def`, covers it."""
        lines = []
        module = self._names.module(finding.path) if finding.path else None
        if module and finding.line:
            lines.append(module.file.line(finding.line))
        path, *names = finding.test.partition("[")[0].split("::")
        if subject := self.test(path, tuple(names)):
            function = subject.function
            last = max(function.line + 1, function.node.body[0].lineno)
            lines += map(function.file.line, range(function.line, last))
        return any(
            rules is None or finding.rule in re.split(r"[\s,]+", rules)
            for rules in (match[1] for line in lines for match in _IGNORE.finditer(line))
        )
