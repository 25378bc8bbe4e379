"""Excluding erased players from a file's rows."""

from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.sql import log
from rankings.features.imports.erased_ids import derive_anonymous_id, find_erased_ids
from rankings.features.imports.file_plays import FilePlay, RowAction
from rankings.features.matches.log import derive_redacted_match_id
from rankings.models import Play
from rankings.models.log import ErasedPlay
from rankings.rules.matches import replace_player_ids
from rankings.rules.mentions import MentionMatcher, redact_metadata


def find_erased_players(board: BoardSnapshot, items: list[FilePlay]) -> set[str]:
    """Returns the players in `items` who were erased from `board`."""
    return find_erased_ids(board, (player for item in items for player in item.play.players))


def exclude_erased_players(board: BoardSnapshot, items: list[FilePlay]) -> int:
    """Marks erased players' plays `RowAction.ERASED`, and anonymizes their matches. Returns the number of such rows."""
    if not (erased := find_erased_players(board, items)):
        return 0
    affected = [item for item in items if not erased.isdisjoint(item.play.players)]
    for item in affected:
        if item.play.sides:
            _anonymize_match(board, item, erased.intersection(item.play.players))
        else:
            item.action = RowAction.ERASED
    return len(affected)


def _anonymize_match(board: BoardSnapshot, item: FilePlay, players: set[str]) -> None:
    """Removes the ids and names of `players` from a match's sides, metadata and id."""
    match = item.play
    names = {match.player: match.name, **(match.names or {})}
    identifiers = [*players, *filter(None, map(names.get, players))]
    match.names = match.names and {player: name for player, name in match.names.items() if player not in players}
    if match.player in players:
        match.name = None
    if match.metadata:
        match.metadata = redact_metadata(match.metadata, identifiers)
    if item.has_id and MentionMatcher(identifiers).matches_text(match.id) and not _is_logged(board, match.id):
        match.id = derive_redacted_match_id(board, match.id)
    item.play = replace_player_ids(match, {player: derive_anonymous_id(board, player) for player in players})


def _is_logged(board: BoardSnapshot, play_id: str) -> bool:
    return Play.objects.filter(board_id=board.id, play_id=play_id).exists()


def release_erased_play_ids(board: BoardSnapshot, items: list[FilePlay]) -> None:
    """Lets the new plays in `items` reuse the ids of erased plays, for `--include-erased`."""
    if board.has_erasures and not board.rules.takes_matches:
        digests = [log.hash_erased_play_id(board.uid, item.play.id) for item in items]
        ErasedPlay.objects.filter(board_id=board.id, digest__in=digests).delete()
