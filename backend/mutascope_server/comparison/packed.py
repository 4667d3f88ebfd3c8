"""A comparison in the compact form in which it is cached.

As objects, a few comparisons of 25,000 survivors would add over 100 ms to every full garbage collection.
"""

from dataclasses import replace

from msgspec import msgpack

from mutascope.report.comparison import Change, Comparison, FileChanges, SurvivorChange
from mutascope.report.model import Mutant, Position
from mutascope_server.runs.store.brief_mutants import BriefMutant

#: A mutant's id, and the key of its row.
_Reference = tuple[str, int, int] | None
_DECODER = msgpack.Decoder(list[tuple[Change, _Reference, _Reference]])
_NOWHERE = Position(1, 1)


def packed(comparison: Comparison) -> Comparison:
    """Return the comparison, with mutants that have only their ids and the keys of their rows."""
    return replace(comparison, files=[_PackedFile(file) for file in comparison.files])


class _PackedFile(FileChanges):
    """Decodes its entries whenever they are asked for. A page needs those of only a few files."""

    def __init__(self, file: FileChanges) -> None:
        super().__init__(file.base_path, file.head_path, file.entries, file.unlisted, file.unread)
        self._counts = file.counts

    @property
    def counts(self) -> dict[str, int]:
        return dict(self._counts)

    @property
    def entries(self) -> list[SurvivorChange]:
        return [SurvivorChange(change, _stub(a), _stub(b)) for change, a, b in _DECODER.decode(self._data)]

    @entries.setter
    def entries(self, entries: list[SurvivorChange]) -> None:
        self._data = msgpack.encode([(change, _reference(a), _reference(b)) for change, a, b in entries])


def _reference(mutant: Mutant | None) -> _Reference:
    return (mutant.id, mutant.file_id, mutant.rank) if isinstance(mutant, BriefMutant) else None


def _stub(reference: _Reference) -> BriefMutant | None:
    if reference is None:
        return None
    return BriefMutant(reference[0], "", _NOWHERE, _NOWHERE, "", file_id=reference[1], rank=reference[2])
