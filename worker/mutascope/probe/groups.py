"""Names for the parts of the state that tests share.

A *group* is `GLOBAL`, which every test sees, a test file's own variables, a scoped fixture's value,
or the contents of `functools` caches.
"""

from typing import Any

GLOBAL = "global"
CACHES = "caches"
#: Recorded in place of a variable's name when code iterates over all of `os.environ`.
ALL_VARIABLES = "*"


def fixture_group(name: str) -> str:
    return f"fixture:{name}"


def file_group(item: Any) -> str:
    return f"file:{item.nodeid.partition('::')[0]}"
