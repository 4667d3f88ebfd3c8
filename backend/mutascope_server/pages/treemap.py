"""Files as tiles whose area is their number of mutants."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mutascope_server.pages.tree import Node

#: The usual size in pixels. Tiles are placed in percent, so the map fills any width.
WIDTH, HEIGHT = 1200, 240
#: A folder is one tile if its files would get less area on average. A twentieth of it is too small to show.
_ROOM = 2000


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float


class Tile(NamedTuple):
    node: Node
    box: Box
    has_label: bool


def tiles(root: Node) -> list[Tile]:
    return list(_fill(root, Box(0, 0, WIDTH, HEIGHT)))


def _fill(folder: Node, box: Box) -> Iterator[Tile]:
    nodes = sorted((node for node in folder.children if node.size > 0), key=lambda node: -node.size)
    for node, part in zip(nodes, squarified([node.size for node in nodes], box), strict=True):
        area = part.width * part.height
        if node.children and area >= _ROOM * len(node.children):
            yield from _fill(node, part)
        elif area >= _ROOM / 20:
            shares = (100 * value / whole for value, whole in zip(part, (WIDTH, HEIGHT) * 2, strict=True))
            yield Tile(
                node, Box(*(round(share, 2) for share in shares)), part.width > 64 and part.height > 38
            )


def squarified(sizes: Sequence[int], box: Box) -> Iterator[Box]:
    """For sizes in falling order. A row along the shorter side takes tiles while that makes them squarer."""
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
            yield Box(x, y + along, depth, length) if width >= height else Box(x + along, y, length, depth)
            along += length
        box = (
            Box(x + depth, y, width - depth, height)
            if width >= height
            else Box(x, y + depth, width, height - depth)
        )
        start = stop


def _worst(largest: float, smallest: float, area: float, side: float) -> float:
    """The most lopsided ratio of sides in a row."""
    return max(side**2 * largest / area**2, area**2 / (side**2 * smallest))
