"""Resolving a typed name to a player, so that entering "Ana" does not create a duplicate of "ana"."""

from typing import NamedTuple

from django.core.cache import cache
from django.db.models import Q
from django.utils.translation import gettext as _

from players.aliases import get_canonical_id
from players.keys import hash_secret
from players.models import Player
from players.search import normalize_search_name
from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.read.log import list_plays_before
from rankings.engine.sql.database import Database, read_with_index_order
from rankings.features.search.queries import search_board_players
from rankings.models import Play
from rankings.rules.names import normalize_name
from rankings.rules.problems import Invalid
from rankings.rules.text import check_id

MAX_SUGGESTIONS = 20
# For an empty query, suggestions come from this many of the newest plays.
RECENT_PLAYS = 500
MAX_NAME_COLLISIONS = 200
# How long a new player's first spelling is cached. By then their play has been logged or rejected.
NEW_PLAYER_CACHE_SECONDS = 15


class PlayerChoice(NamedTuple):
    """The form input for one player."""

    text: str
    player: str = ""  # the player's id, if a suggestion was selected
    is_new: bool = False  # True if the user explicitly added a new player


def list_recent_players(board: BoardSnapshot) -> list[Player]:
    """Lists the visible players with the most recent plays, sorted by name."""
    newest = list_plays_before(board, None).values_list("player_id", "voided")[:RECENT_PLAYS]
    with read_with_index_order(Database()):
        ids = list(dict.fromkeys(player for player, voided in newest if not voided))
        visible_players = Player.objects.filter(hidden=False).in_bulk(ids)
    latest = [visible_players[player] for player in ids if player in visible_players][:MAX_SUGGESTIONS]
    return sorted(latest, key=lambda player: normalize_name(str(player)))


def find_matching_players(board: BoardSnapshot, text: str) -> list[Player]:
    """Lists the board's players who match `text`, including hidden ones, closest first."""
    ids = search_board_players(board.id, text, MAX_SUGGESTIONS)
    players = Player.objects.in_bulk(ids)
    return [players[player] for player in ids if player in players]


def has_name_or_id(player: Player, text: str) -> bool:
    """Returns whether `text` is the name or id of `player`, ignoring case, accents, kana type and spacing."""
    return normalize_name(text) in (normalize_name(player.name), normalize_name(player.pk))


def resolve_player_choice(board: BoardSnapshot, choice: PlayerChoice, *, by_admin: bool) -> str:
    """Returns the player id for `choice`. Rejects a hidden player unless `by_admin`."""
    player = get_canonical_id(
        _resolve_selected_player(board, choice)
        if choice.player
        else _resolve_typed_name(board, choice, by_admin=by_admin)
    )
    if not by_admin and Player.objects.filter(pk=player, hidden=True).exists():
        raise _build_choice_error(_("“%(name)s” cannot be entered. Ask the organiser."), choice)
    return player


def _resolve_selected_player(board: BoardSnapshot, choice: PlayerChoice) -> str:
    player = get_canonical_id(check_id("player", choice.player))
    if not _has_played(board, player):
        raise _build_unknown_player_error(choice)
    return player


def _has_played(board: BoardSnapshot, player: str) -> bool:
    return Play.objects.filter(board_id=board.id, player_id=player).exists()


def _resolve_typed_name(board: BoardSnapshot, choice: PlayerChoice, *, by_admin: bool) -> str:
    text = check_id("player", choice.text)
    matches = [player for player in find_matching_players(board, text) if has_name_or_id(player, text)]
    if len(matches) > 1:
        raise _build_choice_error(_("Several players are called “%(name)s”. Pick one from the list."), choice)
    if matches:
        return matches[0].pk
    if not choice.is_new:
        raise _build_unknown_player_error(choice)
    return _resolve_new_player(board, choice, by_admin=by_admin)


def _resolve_new_player(board: BoardSnapshot, choice: PlayerChoice, *, by_admin: bool) -> str:
    """Returns the id for a player who is new to `board`, and who may exist on another board."""
    text, normalized_name = choice.text, normalize_name(choice.text)
    is_taken = Player.objects.filter(pk=text).exists()
    if is_taken and by_admin:
        return text
    # Both id and name must match. The name alone could match another person, and the id alone would leak their name.
    candidates = Player.objects.filter(Q(pk__in=[text, text.lower()]) | Q(search_name=normalize_search_name(text)))
    matching_ids = [
        player.pk
        for player in candidates[:MAX_NAME_COLLISIONS]
        if normalize_name(player.pk) == normalize_name(str(player)) == normalized_name
        # A merged id has no name of its own, and may also resolve to another person.
        and (not player.merged_into_id or _has_played(board, player.merged_into_id))
    ]
    if matching_ids:
        return text if text in matching_ids else min(matching_ids)
    if is_taken:
        raise _build_choice_error(_("“%(name)s” is taken. Add a surname or an initial."), choice)
    # Concurrent requests may add "Ana" and "ana" before either play is committed.
    return (
        cache.get_or_set(f"newcomer:{board.uid}:{hash_secret(normalized_name)}", text, NEW_PLAYER_CACHE_SECONDS) or text
    )


def _build_unknown_player_error(choice: PlayerChoice) -> Invalid:
    return _build_choice_error(
        _("“%(name)s” has not played here. Pick a player from the list, or add them as new."), choice
    )


def _build_choice_error(message: str, choice: PlayerChoice) -> Invalid:
    return Invalid("player", message % {"name": choice.text})


def list_recent_teams(board: BoardSnapshot) -> list[str]:
    newest = list_plays_before(board, None).values_list("team", flat=True)[:RECENT_PLAYS]
    with read_with_index_order(Database()):
        return sorted({team for team in newest if team})


def resolve_team(teams: list[str], text: str) -> str:
    """Returns the only one of `teams` that matches `text`, or else `text` as a new team's id."""
    matches = [team for team in teams if normalize_name(team) == normalize_name(text)]
    return matches[0] if len(matches) == 1 else text
