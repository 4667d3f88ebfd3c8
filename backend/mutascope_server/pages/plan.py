"""What to do first: the groups with the most survivors that triage has not set aside."""

from mutascope_server.pages.deck import Deck
from mutascope_server.store import queries
from mutascope_server.store.tables import SurvivorGroup

#: No more groups are looked at to make up for triaged ones.
_SPARE = 200


def first_steps(deck: Deck, count: int) -> list[tuple[SurvivorGroup, int]]:
    """Each with the number of survivors that it would remove."""
    aside = deck.triaged.in_groups
    found = queries.groups(deck.session, deck.run, 0, count + min(len(aside), _SPARE))
    left = ((group, group.count - aside.get(group.key, 0)) for group in found)
    return sorted((pair for pair in left if pair[1]), key=lambda pair: -pair[1])[:count]
