"""A run's files as folders with their sums."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from mutascope.report.model import DETECTED, SURVIVORS, Status, score, total
from mutascope_server.store.tables import File

MOST_ROWS = 100
_MOST_LEVELS = 40


@dataclass(eq=False)
class Node:
    #: A folder's end in a slash.
    name: str
    path: str
    file: File | None = None
    children: list["Node"] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    #: How many of its mutants the filters leave.
    matching: int = 0

    @property
    def size(self) -> int:
        return self.counts.total() - self.counts[Status.IGNORED]


#: Each order's key, by which the most urgent comes first.
ORDERS: dict[str, Callable[[Node], Any]] = {
    "survivors": lambda node: (-total(node.counts, SURVIVORS), -node.counts[Status.SURVIVED]),
    "name": lambda node: (node.file is not None, node.name.lower()),
    "matching": lambda node: -node.matching,
    "survived": lambda node: -node.counts[Status.SURVIVED],
    "no-coverage": lambda node: -node.counts[Status.NO_COVERAGE],
    "detected": lambda node: -total(node.counts, DETECTED),
    "score": lambda node: 101 if (value := score(node.counts)) is None else value,
}


def grow(files: Mapping[File, int], folder: str = "") -> Node:
    """Of the files in that folder, each with its matching mutants."""
    root = Node(folder, folder)
    folders = {folder: root}
    for file, matching in files.items():
        if not file.path.startswith(folder):
            continue
        *names, last = file.path[len(folder) :].split("/", _MOST_LEVELS)
        line = [root]
        for name in names:
            if (path := f"{line[-1].path}{name}/") not in folders:
                line[-1].children.append(folders.setdefault(path, Node(f"{name}/", path)))
            line.append(folders[path])
        line[-1].children.append(leaf := Node(last, file.path, file))
        for node in (*line, leaf):
            node.counts.update(file.counts)
            node.matching += matching
    for node in folders.values():
        while node is not root and len(node.children) == 1 and not (only := node.children[0]).file:
            node.name, node.path, node.children = node.name + only.name, only.path, only.children
    return root


def rows(root: Node, order: str, is_reversed: bool) -> list[tuple[Node, int, bool]]:
    """Each with its depth, and whether its children follow. Folders open by level while there is room."""

    def inside(node: Node) -> list[Node]:
        by_name = sorted(node.children, key=lambda each: each.name)
        return sorted(by_name, key=ORDERS[order], reverse=is_reversed)

    opened, level = {root}, inside(root)
    room = MOST_ROWS - len(level)
    while level:
        fitting = []
        for node in level:
            if 0 < len(node.children) <= room:
                room -= len(node.children)
                fitting.append(node)
        opened.update(fitting)
        level = [child for node in fitting for child in inside(node)]

    def walk(node: Node, depth: int) -> Iterator[tuple[Node, int, bool]]:
        for child in inside(node):
            yield child, depth, child in opened
            yield from walk(child, depth + 1) if child in opened else ()

    return list(walk(root, 0))
