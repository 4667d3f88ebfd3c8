"""Which tests a change touches: their own code, or the fixtures, helpers and data that they use."""

from collections.abc import Callable, Collection, Mapping
from pathlib import PurePosixPath

from mutascope.engine.model.suite import Test, TestTrace
from mutascope.engine.project import outline
from mutascope.engine.project.changes import changed_tests, examples
from mutascope.mutate.targets import is_test

_FOR_THE_FOLDER = ("conftest.py", "__init__.py")


def touched_tests(
    tests: Collection[Test], at_import: TestTrace, read: Callable[[str], bytes], others: Mapping[str, bytes]
) -> list[Test]:
    """Return the tests that the change touches. `others` has each changed file's other version."""
    # A file with nothing but doctests is part of the product.
    test_files = {path for path in {test.path for test in tests} if outline.holds_tests(read(path))}
    found: set[Test] = set()
    shared: set[str] = set()
    for path, other in others.items():
        own = [test for test in tests if test.path == path]
        if not path.endswith(".py"):
            found.update(own, (test for test in tests if path in test.seen.reads))
            shared |= {path} & at_import.reads
        elif path not in test_files and not is_test(path):
            found.update(own if examples(other) != examples(read(path)) else ())
        elif (names := changed_tests(other, read(path))) is None:
            found.update(own, (test for test in tests if path in test.seen.files))
            shared.add(path)
        else:
            found.update(test for test in own if test.name in names)
            rows = _rows(read(path), names)  # other classes may inherit these tests
            found.update(test for test in tests if not rows.isdisjoint(test.seen.lines.get(path, ())))
    support = {
        path: read(path) for path in (*at_import.files, *test_files) if is_test(path) or path in test_files
    }
    prefixes = tuple(_users(shared, support))
    return [test for test in tests if test in found or test.key.startswith(prefixes)]


def _rows(data: bytes, names: Collection[str]) -> set[int]:
    tree = outline.parse(data)
    functions = outline.functions(tree) if tree else ()
    return {row for name, function in functions if name in names for row in outline.rows(function)}


def _users(paths: Collection[str], support: Mapping[str, bytes]) -> list[str]:
    """The key prefixes of the tests that may use these files at import, because their code names them."""
    words = {path: outline.words(data.decode(errors="replace")) for path, data in support.items()}
    reached, prefixes = list(paths), []
    for path in reached:
        file = PurePosixPath(path)
        if file.name in _FOR_THE_FOLDER:
            prefixes.append(path.removesuffix(file.name))
            continue
        prefixes.append(f"{path}::")
        users = [user for user, named in words.items() if user != path and outline.words(file.stem) <= named]
        if not users and file.suffix != ".py":  # it may be found through a glob pattern
            users = [user for user, named in words.items() if {file.parent.name, file.suffix[1:]} & named]
        reached += (user for user in users if user not in reached)
    return prefixes
