"""Tells from a file's path whether it is test code."""

import re

_TEST_FOLDERS = {"test", "tests", "unit_tests", "unittests"}


def is_test(path: str) -> bool:
    *folders, name = path.split("/")
    is_test_file = re.fullmatch(r"test_.*\.py|.*_test\.py|tests?\.py|conftest\.py", name)
    return bool(is_test_file) or not _TEST_FOLDERS.isdisjoint(folders)
