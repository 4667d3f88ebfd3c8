"""The newest releases that Mutascope has been tested with. Its shortcuts rest on their private details."""

import re

NEWEST = {"Python": (3, 14), "pytest": (9, 2), "torch": (2, 13)}


def untested(**versions: str) -> str:
    """Names those that are newer, or is empty."""
    newer = []
    for name, version in versions.items():
        if tuple(map(int, re.findall(r"\d+", version)[:2])) > NEWEST[name]:
            newer.append(f"{name} {version}")
    return " and ".join(newer)
