"""Chooses the file and the class of each new test, among those that the run's pytest arguments select."""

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
        self._existing = [*pool.inventory.files, *pool.inventory.unread()]
        self._files = sorted({test.path for test in self._tests} & texts.keys())
        #: A test file to put new ones beside, and the pattern of the tests' names.
        self.fallback = self._tests[0].path if self._tests else "tests/test_.py"
        self.pattern = naming({test.name.rpartition("::")[2] for test in self._tests})
        self._read = functools.cache(lambda path: TestFile(path, texts.get(path, "")))
        self._home = functools.cache(self._find_home)

    def host(self, trial: ReplayTrial, source: str, is_plain: bool) -> Host:
        """Returns the place for a test of the file `source`. If `is_plain`, it ignores the habits there."""
        case, (path, is_named) = trial.case, self._home(source)
        if case.test in self._files and (case.needs_its_file or not is_named):
            path = case.test
        imports = [*trial.script.imports, *(trial.checks[0]["error"]["imports"] if trial.raises else ())]
        return Host(path) if is_plain else self._read(path).host(case, imports, source)

    def _find_home(self, source: str) -> tuple[str, bool]:
        """Returns the test file for a source, and whether it is named after it."""
        running = Counter(test.path for test in self._tests if source in test.seen.lines)
        usable = sorted(self._files, key=lambda path: -running[path])
        stem, folders = _stems(source)[0], set(source.split("/")[:-1])
        named = [
            path
            for path in usable
            if re.fullmatch(rf"([a-z]+_)?{stem}(_tests?)?", snake(posixpath.basename(path)[:-3]))
        ]
        # Modules in several packages may have one name, so a file that does not run it must be close to it.
        named = [path for path in named if running[path] or len(named) == 1 or folders & set(path.split("/"))]
        if named or (usable and running[usable[0]]):
            return (named or usable)[0], bool(named)
        # A file that skips itself or edits the import path has preparations that a new file would lack.
        if self.fallback in self._files and is_guarded(self._texts[self.fallback]):
            return self.fallback, False
        self._existing.append(path := new_file(source, self.fallback, self._existing))
        return path, True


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
        steps.append(f"widen -k or -m to match names such as `{missed[0].name}`")
    remedy = ", and ".join(steps)
    return f"{said} do not select {len(missed)} of the new tests. {remedy[0].upper()}{remedy[1:]}."
