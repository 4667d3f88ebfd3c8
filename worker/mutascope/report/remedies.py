"""What `fix` has made of a run's survivors."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mutascope.report.fields import field as read
from mutascope.report.fields import texts

#: Simplest first.
KINDS = {
    "assert": "Missing assert",
    "tolerance": "Tighter tolerance",
    "trajectory": "Short trajectory",
    "golden": "Recorded call",
    "varied": "Varied call",
}
CAVEAT = "Recorded values pin today's behaviour. They do not prove it right."
#: Of a patch, in characters.
MAX_PATCH = 2**24


class Remedy(NamedTuple):
    """A new or edited test that was seen to pass without a mutant, and to fail on each of `mutants`."""

    #: One of KINDS, unless a later release wrote it.
    kind: str
    #: As pytest names it, without parameters.
    test: str
    #: The new test, or the edited lines.
    code: str
    mutants: tuple[str, ...]


@dataclass
class Fix:
    remedies: list[Remedy] = field(default_factory=list)
    #: For `git apply`. Empty without remedies.
    patch: str = ""
    #: For each mutated file, the part that kills its survivors.
    patches: dict[str, str] = field(default_factory=dict)
    #: Ids of the survivors that no input told apart. People decide whether they are equivalent.
    candidates: list[str] = field(default_factory=list)
    #: Id to reason, for all other survivors without a remedy.
    left: dict[str, str] = field(default_factory=dict)
    #: Function to reason, for calls that were not replayed.
    skipped: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    #: What the new tests take.
    test_seconds: float = 0.0
    seconds: float = 0.0

    @property
    def killed(self) -> set[str]:
        return {id for remedy in self.remedies for id in remedy.mutants}

    def to_json(self) -> dict[str, Any]:
        return {
            "remedies": [{**each._asdict(), "mutants": list(each.mutants)} for each in self.remedies],
            "patch": self.patch,
            "patches": self.patches,
            "candidates": self.candidates,
            "left": self.left,
            "skipped": self.skipped,
            "notes": self.notes,
            "testSeconds": round(self.test_seconds, 3),
            "seconds": round(self.seconds, 3),
        }

    @classmethod
    def of(cls, entry: Any) -> "Fix":
        """Raises ValueError with the field at fault."""
        fix = cls(
            list(map(_remedy, read(entry, "remedies", list, []))),
            read(entry, "patch", str, ""),
            texts(entry, "patches", dict),
            texts(entry, "candidates"),
            texts(entry, "left", dict),
            texts(entry, "skipped", dict),
            texts(entry, "notes"),
            read(entry, "testSeconds", float, 0.0),
            read(entry, "seconds", float, 0.0),
        )
        if max(map(len, (fix.patch, *fix.patches.values()))) > MAX_PATCH:
            raise ValueError(f"a patch is longer than the limit of {MAX_PATCH // 2**20} MiB")
        return fix


def _remedy(entry: Any) -> Remedy:
    kind, test, code = (read(entry, name, str) for name in ("kind", "test", "code"))
    return Remedy(kind, test, code, tuple(texts(entry, "mutants")))
