"""Award ids, and the names of an award list's sections."""

from hashlib import sha256
from typing import NamedTuple

from rankings.rules.scopes import OF_DIVISION, Scope
from rankings.rules.tiers import FOR_SEGMENT, get_audience

ID_PATTERN = "[0-9a-f]{32}"
EVERY_SEGMENT = FOR_SEGMENT


class AwardIds(NamedTuple):
    """Derives the ids of one period's awards. Payers store these ids, so the derivation must never change.

    The board's uid is secret, so an id cannot be tested against guessed player ids. Every input is stored in the
    database and never reused, so a restore gives the same ids and a new season with an old slug gives new ones.
    """

    salt: str
    # One period's ids share a prefix, so finalizing writes one contiguous range of their index.
    prefix: str

    @classmethod
    def for_period(cls, board_uid: str, period: str, season_uid: str) -> AwardIds:
        salt = f"{board_uid}\n{period}\n{season_uid}\n"
        return cls(salt, _hash_text(salt)[:8])

    def derive_id(self, scope_text: str, entrant: str) -> str:
        return self.prefix + _hash_text(f"{self.salt}{normalize_scope(scope_text)}\n{entrant}")[:24]


def normalize_scope(scope_text: str) -> str:
    """Maps all of a league's divisions to one scope, since a player has one seat in a period."""
    return OF_DIVISION if scope_text.startswith(OF_DIVISION) else scope_text


def get_top_up_id(award_id: str, number: int) -> str:
    """Returns the id of an award's top-up `number`, counted from 1. Payers store it, so it must never change."""
    return award_id[:8] + _hash_text(f"{award_id}\ntop-up\n{number}")[:24]


def hash_claim(award_id: str, claim_id: str) -> str:
    """Returns the digest that identifies a claim's retry after erasure has removed `claim_id`."""
    return _hash_text(f"{award_id}\n{claim_id}")[:32]


def _hash_text(text: str) -> str:
    return sha256(text.encode()).hexdigest()


def get_section_name(scope: Scope) -> str:
    """Returns the section of the awards of `scope`. A segment with no value selects all of its values."""
    part = scope.value or scope.division
    return f"{get_audience(scope)}:{part}" if part else get_audience(scope)


def list_section_names(scope: Scope) -> list[str]:
    """Returns every section that contains the awards of `scope`."""
    if scope.segment:
        return [get_section_name(scope), get_audience(scope), EVERY_SEGMENT]
    return [get_section_name(scope), get_audience(scope)] if scope.division else [get_section_name(scope)]
