"""Chooses the file and the class of each new test, among those that the run's pytest arguments select."""

import dataclasses
import functools
import posixpath
import re
import shlex
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from mutascope.engine.execution.slot_pool import SlotPool
from mutascope.engine.model.suite import Suite, Test
from mutascope.fix.codegen.calls import snake
from mutascope.fix.patch.files import PlacedTest
from mutascope.fix.patch.hosts import Host, TestFile
from mutascope.fix.patch.imports import is_guarded
from mutascope.fix.patch.names import naming
from mutascope.fix.search.trials import ReplayTrial

#: pytest's flags that choose among the tests of a file.
FILTERS = ("-k", "-m", "--deselect")


def ordinary_tests(pool: SlotPool, suite: Suite) -> list[Test]:
    """The ordinary tests whose style new ones can follow, without doctests and the cases of data files."""
    files = pool.inventory.files
    own = {test.path for test in suite.tests.values()}.intersection(suite.test_code)
    definition = re.compile(rb"(?m)^\s*(async def|def|class) ")
    paths = {path for path in own if path in files and definition.search(files[path].data)}
    return [test for test in suite.tests.values() if test.path in paths]


class Placement:
    def __init__(self, pool: SlotPool, suite: Suite, texts: Mapping[str, str]) -> None:
        self._texts, self._tests = texts, ordinary_tests(pool, suite)
        chosen = re.search(r"(?:^| )-k ?(\w+)(?: |$)", shlex.join(pool.settings.pytest_args))
        self._keyword = chosen[1].lower() if chosen else ""
        self._keys = list(suite.order)
        self._existing = [*pool.inventory.files, *pool.inventory.unread()]
        self._files = sorted({test.path for test in self._tests} & texts.keys())
        self._names_files = any(each.endswith(".py") for each in pool.settings.pytest_args)
        #: A test file to put new ones beside, and the pattern of the tests' names.
        self.fallback = self._tests[0].path if self._tests else "tests/test_.py"
        self._pattern = naming({test.name.rpartition("::")[2] for test in self._tests})
        self._read = functools.cache(lambda path: TestFile(path, texts.get(path, "")))
        self._home = functools.cache(self._find_home)

    def host(self, trial: ReplayTrial, source: str, is_plain: bool) -> Host:
        """Returns the place for a test of the file `source`. If `is_plain`, it ignores the habits there."""
        case, path = trial.case, self._home(source)
        if case.needs_its_file and case.test in self._files:
            path = case.test
        elif path in self._files and not self._read(path).mentions(case):
            # The test reaches the source through another function, which has a test file of its own.
            others = (each for each in (case.test, *self._running(source)) if each in self._files)
            path = next((each for each in others if self._read(each).mentions(case)), path)
        imports = [*trial.script.imports, *(trial.checks[0]["error"]["imports"] if trial.raises else ())]
        if is_plain:
            return Host(path)
        host = self._read(path).host(case, imports, source)
        prefix = f"{path}::{host.owner}::" if not host.bases else f"{path}::"
        names = (key.rpartition("::")[2].rpartition("#")[0] for key in self._keys if key.startswith(prefix))
        return dataclasses.replace(host, tests=frozenset(names))

    def pattern_for(self, trial: ReplayTrial, host: Host) -> str:
        """The pattern of a test's name. It has the word that `-k` selects by, if the test is about that."""
        word, subject = self._keyword, trial.case.subject.replace("_", "")
        is_selected = word in f"{host.path} {host.owner} {subject}".lower()
        return (
            self._pattern
            if is_selected or word not in trial.script.body.lower()
            else self._pattern.format(word + "_{}")
        )

    def _running(self, source: str) -> list[str]:
        """The editable test files that run a source, those with the most such tests first."""
        counts = Counter(test.path for test in self._tests if source in test.seen.lines)
        return [path for path, _ in counts.most_common() if path in self._files]

    def _find_home(self, source: str) -> str:
        """Returns the test file that is named after a source, or else one that runs it, or else a new one."""
        running, folders = self._running(source), set(source.split("/")[:-1])
        name = re.compile(rf"([a-z]+_)?{_stems(source)[0]}(_tests?)?")
        named = [
            path
            for path in dict.fromkeys([*running, *self._files])
            if name.fullmatch(snake(posixpath.basename(path)[:-3]))
        ]
        # Modules in several packages may have one name, so a file that does not run it must be close to it.
        named = [
            path for path in named if path in running or len(named) == 1 or folders & set(path.split("/"))
        ]
        if named or running:
            return (named or running)[0]
        # A new file would lack the preparations of one that skips itself, or would not be selected.
        if self.fallback in self._files and (self._names_files or is_guarded(self._texts[self.fallback])):
            return self.fallback
        self._existing.append(path := new_file(source, self.fallback, self._existing))
        return path


def new_file(source: str, beside: str, existing: Collection[str]) -> str:
    """Names a test file for a source. pytest needs a basename that no other file has."""
    taken, (folder, model) = set(map(posixpath.basename, existing)), posixpath.split(beside)
    pattern = "{}_test" if model.endswith("_test.py") else naming([model.removesuffix(".py")])
    names = (f"{pattern.format(stem)}.py" for stem in _stems(source))
    return posixpath.join(folder, next(name for name in names if name not in taken))


def _stems(source: str) -> Sequence[str]:
    module = source.removesuffix(".py").removesuffix("/__init__")
    words = [snake(each) or "module" for each in module.split("/")]
    stems = ["_".join(words[-count:]) for count in range(1, len(words) + 1)]
    return [*stems, *(f"{stems[-1]}_{number}" for number in range(2, 1000))]


def advice(arguments: tuple[str, ...], missed: Sequence[PlacedTest], collected: Collection[str]) -> str:
    """Says how to make pytest select the tests that it misses. `collected` are the files that it reads."""
    said = f"pytest's arguments (`{shlex.join(arguments)}`)" if arguments else "pytest's settings"
    paths, steps = (
        sorted(
            {each.test.host.path for each in missed if each.test.host.path not in collected}.difference(
                arguments
            )
        ),
        [],
    )
    if paths:
        steps.append(f"add {shlex.join(paths)} to the arguments")
    if not paths or any(each.startswith(FILTERS) for each in arguments):
        steps.append(f"widen pytest's -k or -m to match names such as `{missed[0].name}`")
    remedy = ", and ".join(steps)
    return f"{said} do not select {len(missed)} of the new tests. {remedy[0].upper()}{remedy[1:]}."
