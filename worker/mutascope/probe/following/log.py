"""What one test has shown at each place that is watched: either recorded, or compared with the record."""

from __future__ import annotations

import pickle
from collections import Counter
from typing import Callable, NamedTuple

from ..follow_protocol import VARIES, Difference, Level, SiteSummary
from .differences import changed_paths, difference, is_private, is_same, shown
from .known_words import KnownWords
from .parts import ARRAY, MOST_PARTS, NUMBER, OPAQUE, TEXT, TRACED, Part, Parts

#: One place is observed at most this often in one test.
MOST_OBSERVATIONS = 5000
#: This many observations of a place have everything, and so have more until `Reader.work` adds up to the
#: second number. Of later ones only ever fewer have the state of objects.
_FULL_OBSERVATIONS, _FULL_WORK = 8, 1000
#: Stands among the names of variables for an expression's value or a call's result, and for an exception.
VALUE, RAISES = "", "!"
#: The same for what a test has printed, logged and warned of, and for the files that a call has written.
OUTPUT, FILES = ">", "/"
_SIBLINGS = 20


class Place(NamedTuple):
    level: Level
    #: A site's number, or a function's name.
    name: str
    #: `site`, `call` and a generator's `item` have a value. `variables` are those of a test or of its helper.
    kind: str
    #: JAX delivers the values under its transformations later, so they have an order of their own.
    is_deferred: bool = False
    #: A library's object has made the call, as `nn.Sequential` does, so the test may not get its result.
    is_indirect: bool = False


#: The parts of each variable, and of `VALUE`, at one moment.
Observation = dict[str, Parts]
#: The pickled observations of each place. A run on a mutant needs only a few of the places.
Record = dict[Place, bytes]


def is_full(count: int, work: int) -> bool:
    """Whether the observation after `count` earlier ones includes the state of objects."""
    return count < _FULL_OBSERVATIONS or work < _FULL_WORK or not count & (count - 1)


def has_samples(count: int) -> bool:
    return count < _FULL_OBSERVATIONS


class Recording:
    def __init__(self, known: KnownWords) -> None:
        self._known = known
        self.counts: Counter[Place] = Counter()
        self._observations: dict[Place, list[Observation]] = {}

    def add(self, place: Place, observation: Observation, call: Callable[[], str]) -> None:
        self.counts[place] += 1
        self._observations.setdefault(place, []).append(observation)

    def record(self) -> Record:
        return {place: pickle.dumps(each, 4) for place, each in self._observations.items()}

    def sites(self) -> dict[str, SiteSummary]:
        by_site: dict[str, list[Observation]] = {}
        for place, observations in self._observations.items():
            if place.level == "expression":
                by_site.setdefault(place.name, []).extend(observations)
        return {site: self._summary(site, observations) for site, observations in by_site.items()}

    def _summary(self, site: str, observations: list[Observation]) -> SiteSummary:
        values = [each.get(VALUE, {}).get("") for each in observations]
        is_constant = (
            values[0] and values[0].kind in (NUMBER, TEXT) and values.count(values[0]) == len(values)
        )
        hits = self.counts[Place("expression", site, "site")]
        too_often = (
            f"it runs over {MOST_OBSERVATIONS:,} times in one test" if hits >= MOST_OBSERVATIONS else ""
        )
        return {
            "hits": hits,
            "always": shown(values[0], self._known) if is_constant else "",
            "obstacle": next(filter(None, map(_unreadable, observations)), too_often),
        }


def _unreadable(observation: Observation) -> str:
    """The obstacle, if one of the values cannot be compared, or only in part."""
    for parts in observation.values():
        if "" in parts and parts[""].kind == OPAQUE:
            return f"it involves {parts[''].key}, which cannot be compared"
        if len(parts) >= MOST_PARTS:
            return f"it involves a value of which only the first {MOST_PARTS:,} parts are compared"
    return ""


def _is_traced_only_once(one: Part | None, other: Part | None) -> bool:
    """Whether JAX traces one of two values, while the other has its elements already."""
    plain = other if one == TRACED else one if other == TRACED else None
    return plain is not None and plain.kind in (ARRAY, NUMBER) and plain.key is not None


class Comparison:
    def __init__(self, original: Record, again: Record, known: KnownWords) -> None:
        """Both are records of the original. What differs between them, such as a time, is ignored."""
        self.counts: Counter[Place] = Counter()
        self._records, self._known = (original, again), known
        self._loaded: dict[Place, list[list[Observation]]] = {}
        #: For each place, in the order in which they began to differ, the difference that says most.
        self._differences: dict[Place, Difference] = {}
        self._obstacles: dict[Place, str] = {}

    def _expected(self, place: Place) -> list[list[Observation]]:
        if place not in self._loaded:
            self._loaded[place] = [
                pickle.loads(each[place]) if place in each else [] for each in self._records
            ]
        return self._loaded[place]

    def add(self, place: Place, observation: Observation, call: Callable[[], str]) -> None:
        number, (original, again) = self.counts[place], self._expected(place)
        self.counts[place] += 1
        known = self._differences.get(place)
        if (
            place.level == "test"
            and VALUE in observation
            and (reason := _unreadable({VALUE: observation[VALUE]}))
        ):
            self._obstacles[place] = reason
        if len(original) != len(again):
            self._note_varying(place)
        elif number < len(original) and not (known and clarity(known)[:3] == (True, True, True)):
            found = self._compare(place, original[number], again[number], observation)
            if found and (known is None or clarity(found)[:3] > clarity(known)[:3]):
                self._differences[place] = found | {"call": call()}

    def _compare(
        self, place: Place, original: Observation, again: Observation, now: Observation
    ) -> Difference | None:
        if (RAISES in original) != (RAISES in now) and (RAISES in original) == (RAISES in again):
            texts = [
                f"raising {each[RAISES][''].key}" if RAISES in each else "returning"
                for each in (original, now)
            ]
            return self._placed(
                place, RAISES, "", {"aspect": "value", "original": texts[0], "mutant": texts[1]}
            )
        found = []
        for name in (name for name in original if name in now and name in again):
            before, parts = original[name], now[name]
            if name == VALUE and not all(
                is_same(part, again[name].get(path)) for path, part in before.items()
            ):
                self._note_varying(place)
            for path in changed_paths(before, again[name], parts):
                pair = before.get(path), parts.get(path)
                if _is_traced_only_once(*pair):
                    self._obstacles[place] = "JAX traces it in only one of the two versions"
                else:
                    found.append(self._placed(place, name, path, difference(*pair, self._known)))
        best = max(found, key=clarity, default=None)
        if best and best["variable"] == VALUE:
            best["siblings"] = list(map(self._known.in_path, list(original[VALUE])[1:_SIBLINGS]))
        return best

    def _placed(self, place: Place, name: str, path: str, found: Difference) -> Difference:
        where: Difference = {"level": place.level, "place": place.name, "kind": place.kind}
        where["is_indirect"] = place.is_indirect
        return found | where | {"variable": name, "path": self._known.in_path(path)}

    def _note_varying(self, place: Place) -> None:
        if place.level == "expression":
            self._obstacles[place] = VARIES

    def obstacles(self, sites: list[str]) -> dict[str, str]:
        """What could not be compared beyond the sites matters only if there is a change to follow."""
        own = {place.name: why for place, why in self._obstacles.items() if place.level == "expression"}
        later = [why for place, why in self._obstacles.items() if place.level != "expression"]
        return dict.fromkeys(sites, later[0]) | own if later and (own or self._differences) else own

    def differences(self, sites: list[str]) -> list[Difference]:
        """Call this when the test has ended. A site that ran more or less often than before differs too."""
        for place in (Place("expression", site, "site") for site in sites):
            before, again = map(len, self._expected(place))
            if before == again != self.counts[place] and place not in self._differences:
                texts: Difference = {"original": _times(before), "mutant": _times(self.counts[place])}
                self._differences[place] = self._placed(
                    place, VALUE, "", texts | {"aspect": "count", "call": ""}
                )
        return list(self._differences.values())


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count} times"


def clarity(found: Difference) -> tuple[bool, bool, bool, bool, int]:
    """A sort key for differences: the larger it is, the easier a test can check for the difference."""
    name = found["variable"] + found["path"]
    is_outcome = found["variable"] in (VALUE, RAISES) and not found.get("is_indirect")
    return (
        not is_private(name),
        not found.get("is_tiny"),
        is_outcome,
        found["kind"] == "variables",
        -len(name),
    )
