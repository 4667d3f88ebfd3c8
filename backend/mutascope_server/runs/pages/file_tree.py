"""A run's files as a tree of folders with their totals, and as a treemap."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mutascope.report.model import DETECTED, SURVIVORS, Status, score, total
from mutascope_server.runs.tables import FileRow

MOST_ROWS = 100
_MOST_LEVELS = 40


@dataclass(eq=False)
class TreeEntry:
    #: A folder's name ends in a slash.
    name: str
    path: str
    file: FileRow | None = None
    children: list["TreeEntry"] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    #: The number of its mutants that match the filters.
    matching: int = 0

    @property
    def size(self) -> int:
        return self.counts.total() - self.counts[Status.IGNORED]


#: The sort key of each order. The entry that needs the most attention comes first.
ORDERS: dict[str, Callable[[TreeEntry], Any]] = {
    "survivors": lambda node: (-total(node.counts, SURVIVORS), -node.counts[Status.SURVIVED]),
    "name": lambda node: (node.file is not None, node.name.lower()),
    "matching": lambda node: -node.matching,
    "no-coverage": lambda node: -node.counts[Status.NO_COVERAGE],
    "killed": lambda node: -total(node.counts, DETECTED),
    "score": lambda node: (score(node.counts) is None, score(node.counts) or 0),
}


def build_tree(
    files: Sequence[FileRow], matching: Mapping[FileRow, int] | None, folder: str = ""
) -> TreeEntry:
    """Builds the tree below `folder`. With a filter, `matching` has the number of matches in each file.

    Entries without a match are left out, but still count in their folders, whose scores no filter changes.
    """
    root = TreeEntry(folder, folder)
    folders = {folder: root}
    for file in files:
        if not file.counts or not file.path.startswith(folder):
            continue
        *names, last = file.path[len(folder) :].split("/", _MOST_LEVELS)
        line = [root]
        for name in names:
            path = f"{line[-1].path}{name}/"
            if path not in folders:
                line[-1].children.append(folders.setdefault(path, TreeEntry(f"{name}/", path)))
            line.append(folders[path])
        leaf = TreeEntry(last, file.path, file)
        line[-1].children.append(leaf)
        for node in (*line, leaf):
            node.counts.update(file.counts)
            node.matching += matching.get(file, 0) if matching else 0
    if matching is not None:
        for node in folders.values():
            node.children = [child for child in node.children if child.matching]
    for node in folders.values():
        while node is not root and len(node.children) == 1:
            only = node.children[0]
            if only.file or only.counts != node.counts:
                break
            node.name, node.path, node.children = node.name + only.name, only.path, only.children
    return root


def rows(root: TreeEntry, order: str, is_reversed: bool) -> list[tuple[TreeEntry, int, bool]]:
    """Returns (entry, depth, is open) for each row. Folders open breadth first, up to MOST_ROWS rows."""

    def inside(node: TreeEntry) -> list[TreeEntry]:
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

    def walk(node: TreeEntry, depth: int) -> Iterator[tuple[TreeEntry, int, bool]]:
        for child in inside(node):
            yield child, depth, child in opened
            yield from walk(child, depth + 1) if child in opened else ()

    return list(walk(root, 0))


#: The treemap's usual size in pixels. Tiles are placed in percent, so the map fills any width.
WIDTH, HEIGHT = 1200, 240
#: In square pixels. A folder is drawn as one tile if its children would average less than this. A tile under
#: a twentieth of it is left out.
_ROOM = 2000


class TreemapBox(NamedTuple):
    x: float
    y: float
    width: float
    height: float


class TreemapTile(NamedTuple):
    node: TreeEntry
    box: TreemapBox
    has_label: bool


def tiles(root: TreeEntry) -> list[TreemapTile]:
    return list(_fill(root, TreemapBox(0, 0, WIDTH, HEIGHT)))


def _fill(folder: TreeEntry, box: TreemapBox) -> Iterator[TreemapTile]:
    nodes = sorted((node for node in folder.children if node.size > 0), key=lambda node: -node.size)
    for node, part in zip(nodes, squarified([node.size for node in nodes], box), strict=True):
        area = part.width * part.height
        if node.children and area >= _ROOM * len(node.children):
            yield from _fill(node, part)
        elif area >= _ROOM / 20:
            shares = (100 * value / whole for value, whole in zip(part, (WIDTH, HEIGHT) * 2, strict=True))
            has_label = part.width > 64 and part.height > 38
            yield TreemapTile(node, TreemapBox(*(round(share, 2) for share in shares)), has_label)


def squarified(sizes: Sequence[int], box: TreemapBox) -> Iterator[TreemapBox]:
    """Lays out a squarified treemap, for sizes in descending order.

    A row along the shorter side takes more tiles as long as that makes them squarer.
    """
    scale, start = box.width * box.height / (sum(sizes) or 1), 0
    while start < len(sizes):
        side, stop, area = max(min(box.width, box.height), 1e-9), start + 1, sizes[start] * scale
        largest = area
        while stop < len(sizes):
            last, following = sizes[stop - 1] * scale, sizes[stop] * scale
            if _worst(largest, following, area + following, side) > _worst(largest, last, area, side):
                break
            stop, area = stop + 1, area + following
        x, y, width, height = box
        depth, along = area / side, 0.0
        for size in sizes[start:stop]:
            length = size * scale / depth
            if width >= height:
                yield TreemapBox(x, y + along, depth, length)
            else:
                yield TreemapBox(x + along, y, length, depth)
            along += length
        if width >= height:
            box = TreemapBox(x + depth, y, width - depth, height)
        else:
            box = TreemapBox(x, y + depth, width, height - depth)
        start = stop


def _worst(largest: float, smallest: float, area: float, side: float) -> float:
    """Returns the worst aspect ratio of the tiles in a row."""
    return max(side**2 * largest / area**2, area**2 / (side**2 * smallest))
