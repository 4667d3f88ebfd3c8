"""Which files, classes and functions pytest takes for tests."""

from dataclasses import dataclass
from fnmatch import fnmatchcase


@dataclass(frozen=True)
class Conventions:
    """pytest's `python_files`, `python_classes` and `python_functions`."""

    files: tuple[str, ...] = ("test_*.py", "*_test.py")
    classes: tuple[str, ...] = ("Test",)
    functions: tuple[str, ...] = ("test",)

    def is_file(self, path: str) -> bool:
        name = path.rpartition("/")[2]
        return any(
            fnmatchcase(f"/{path}", f"*/{glob}") if "/" in glob else fnmatchcase(name, glob)
            for glob in self.files
        )

    def is_class(self, name: str) -> bool:
        return _matches(name, self.classes)

    def is_function(self, name: str) -> bool:
        return _matches(name, self.functions)


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return name.startswith(patterns) or any(fnmatchcase(name, pattern) for pattern in patterns)
