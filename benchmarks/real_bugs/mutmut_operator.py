"""An operator plugin that replays mutmut's edits, so that one engine judges the mutants of both tools."""

import functools
import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path

import libcst as cst

from mutascope.mutate.operators import Edit, Operator
from mutascope.mutate.tree import Site, cached_per_site

#: Names a JSON file that maps the digest of a source file to its edits.
_VARIABLE = "REAL_BUGS_MUTMUT_EDITS"
_STATEMENTS = (cst.BaseSmallStatement, cst.BaseCompoundStatement)

Replacement = tuple[int, int, str]


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def install(folder: Path, edits: dict[str, list[Replacement]]) -> dict[str, str]:
    """Returns the variables under which Mutascope finds this plugin. `edits` is keyed by source text."""
    metadata = folder / "mutmut_replay-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: mutmut-replay\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[mutascope.operators]\nmutmut = mutmut_replay:OPERATOR\n")
    # A copy, since this repository on PYTHONPATH would hide a library's own `tests` or `benchmarks`.
    (folder / "mutmut_replay.py").write_text(Path(__file__).read_text())
    (folder / "edits.json").write_text(json.dumps({digest(text): each for text, each in edits.items()}))
    return {"PYTHONPATH": str(folder), _VARIABLE: str(folder / "edits.json")}


@functools.cache
def _stored() -> dict[str, list[Replacement]]:
    stored: dict[str, list[Replacement]] = json.loads(Path(os.environ[_VARIABLE]).read_text())
    return stored


@cached_per_site
def _by_statement(root: Site) -> dict[Site, list[Edit]]:
    """Gives each edit to the innermost statement that holds its start, which decides its coverage."""
    spans = [(site, root.tree.span(site.node)) for site in root.walk() if isinstance(site.node, _STATEMENTS)]
    found: dict[Site, list[Edit]] = {}
    for start, end, text in _stored().get(digest(root.tree.source.text), ()):
        holders = [site for site, (low, high) in spans if low <= start < high]
        if holders:
            found.setdefault(holders[-1], []).append(Edit((start, end), text, text))
    return found


def _edits(site: Site) -> Iterator[Edit]:
    return iter(_by_statement(site.tree.root).get(site, ()))


OPERATOR = Operator("mutmut", _STATEMENTS, (), _edits)
