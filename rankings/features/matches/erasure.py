"""Erasing a player from the matches that they share with others, including those they were corrected out of."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from django.db.models.functions import Coalesce

from players.aliases import get_canonical_id, list_player_ids
from players.models import Player
from players.names import list_player_names
from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.core_player_data import record_erased_plays
from rankings.engine.player_data import RedactedText
from rankings.engine.sql.database import Database
from rankings.engine.write.board_transaction import BoardTransaction
from rankings.engine.write.entrants import find_players
from rankings.features.matches import sql
from rankings.features.matches.log import derive_redacted_match_id, get_sides
from rankings.features.matches.moderation import CORRECTION
from rankings.features.matches.rating import rename_in_steps
from rankings.features.matches.storage import get_play_key, read_player_matches, rename_in_sides
from rankings.features.moderation.service import VOID_ALL_ACTION
from rankings.models import LinkEntry, Moderation, Play, Standing
from rankings.models.erasure import FormerPlayer
from rankings.rules.matches import generate_anonymous_id, is_anonymous
from rankings.rules.mentions import MentionMatcher, redact_metadata
from rankings.rules.scopes import TEAMS
from rankings.rules.sides import list_side_players


class MatchRedaction(NamedTuple):
    """A match's stored primary play, with the id and metadata that it has after the erasure."""

    primary_play: Play
    new_id: str
    new_metadata: str | None


def _find_affected_matches(board_id: int, player: Player, former_keys: Collection[int]) -> list[Play]:
    """Reads the primary plays of the matches that `player` is in, and the plays with `former_keys`."""
    own_plays = Play.objects.filter(board_id=board_id, player_id=player.pk)
    primary_keys = {*own_plays.values_list(Coalesce("match", "pk"), flat=True), *former_keys}
    return [primary_play for _, primary_play in sorted(Play.objects.in_bulk(primary_keys).items())]


def _iter_match_redactions(
    board: BoardSnapshot, player: Player, primary_plays: Sequence[Play]
) -> Iterator[MatchRedaction]:
    """Yields a redaction for each of `primary_plays` whose id or metadata mentions `player`. It writes nothing."""
    player_ids = list_player_ids(player.pk)
    names = frozenset({*player_ids, *list_player_names(player)})
    mentions = MentionMatcher(names)
    for primary_play in primary_plays:
        mentions_in_id = not is_anonymous(primary_play.play_id) and mentions.matches_text(primary_play.play_id)
        if not mentions_in_id and (
            not primary_play.metadata or redact_metadata(primary_play.metadata, names) == primary_play.metadata
        ):
            continue
        opponents = find_players(Database(), set(list_side_players(get_sides(primary_play))).difference(player_ids))
        # An opponent's longer name is kept whole. One that equals a redacted name is ambiguous, and is redacted.
        preserved_names = {*opponents, *(opponent.name for opponent in opponents.values())}
        preserved_names = {name for name in preserved_names if not mentions.matches_whole(name)}
        replaces_id = (
            mentions_in_id and mentions.redact_text(primary_play.play_id, preserved_names) != primary_play.play_id
        )
        new_id = derive_redacted_match_id(board, primary_play.play_id) if replaces_id else primary_play.play_id
        new_metadata = primary_play.metadata and redact_metadata(primary_play.metadata, names, preserved_names)
        if (new_id, new_metadata) != (primary_play.play_id, primary_play.metadata):
            yield MatchRedaction(primary_play, new_id, new_metadata)


def preview_match_redactions(
    board: BoardSnapshot, player: Player, former_keys: Collection[int]
) -> Iterator[RedactedText]:
    """Yields the match ids and metadata that `erase_from_matches` would change."""
    for primary_play, new_id, new_metadata in _iter_match_redactions(
        board, player, _find_affected_matches(board.id, player, former_keys)
    ):
        if new_id != primary_play.play_id:
            yield RedactedText(f"Id of a match on {board.slug}", primary_play.play_id, new_id)
        if new_metadata != primary_play.metadata:
            location = f"Metadata of match {primary_play.play_id} on {board.slug}"
            yield RedactedText(location, primary_play.metadata or "", new_metadata or "")


def erase_from_matches(board_tx: BoardTransaction, player: Player, former_keys: Collection[int]) -> None:
    """Erases a hidden `player` from one board's matches, including those with `former_keys`."""
    board = board_tx.board
    primary_plays = _find_affected_matches(board.id, player, former_keys)
    redactions = list(_iter_match_redactions(board, player, primary_plays))
    _redact_corrections(board.id, primary_plays, list_player_ids(player.pk))
    _anonymize_sides(board_tx, player)
    sql.REDACT_PRIMARY_PLAYS(
        board_tx.database, [(primary_play.pk, new_id, metadata) for primary_play, new_id, metadata in redactions]
    )
    renamed = [redaction for redaction in redactions if redaction.new_id != redaction.primary_play.play_id]
    record_erased_plays(board_tx, [primary_play.play_id for primary_play, *_ in renamed])
    _rename_references(board.id, renamed)


def _anonymize_sides(board_tx: BoardTransaction, player: Player) -> None:
    """Moves the plays and standings of `player` to an anonymous player, so that no other rating changes."""
    board, replacement_id = board_tx.board, generate_anonymous_id()
    matches = read_player_matches(board_tx, player.pk)
    Player.objects.create(pk=replacement_id, hidden=True, name_locked=True)
    new_ids = dict.fromkeys(list_player_ids(player.pk), replacement_id)
    rename_in_sides(board_tx, matches, new_ids)
    rename_in_steps(board_tx.database, [get_play_key(board_tx, match) for match in matches], new_ids)
    record_erased_plays(board_tx, [match.id for match in matches])
    Play.objects.filter(board_id=board.id, player_id=player.pk).update(player_id=replacement_id)
    standings = Standing.objects.filter(board_id=board.id, entrant=player.pk).exclude(ranking__scope=TEAMS.text)
    standings.filter(ranking__retired=True).delete()
    standings.update(entrant=replacement_id, name="")


def _redact_corrections(board_id: int, primary_plays: Sequence[Play], player_ids: Collection[str]) -> None:
    """Replaces `player_ids` with null in the sides that the correction records of `primary_plays` contain."""
    for primary_play in primary_plays:
        if primary_play.original:
            for record in Moderation.objects.filter(board_id=board_id, play_id=primary_play.play_id, action=CORRECTION):
                record.before = _redact_sides(record.before, player_ids)
                record.after = _redact_sides(record.after, player_ids)
                record.save(update_fields=["before", "after"])


def _redact_sides(state: Mapping[str, Any], player_ids: Collection[str]) -> dict[str, Any]:
    sides = [
        side | {"players": [None if player_id in player_ids else player_id for player_id in side["players"]]}
        for side in state["sides"]
    ]
    return {**state, "sides": sides}


def _rename_references(board_id: int, renamed: Sequence[MatchRedaction]) -> None:
    """Writes the matches' new ids to the moderation records and the scorekeepers' entries."""
    new_ids = {primary_play.play_id: new_id for primary_play, new_id, _ in renamed}
    participant_ids: set[str] = set()
    for primary_play, new_id, _ in renamed:
        Moderation.objects.filter(board_id=board_id, play_id=primary_play.play_id).update(play_id=new_id)
        LinkEntry.objects.filter(link__board_id=board_id, play_id=primary_play.play_id).update(play_id=new_id)
        participant_ids.update(list_side_players(get_sides(primary_play)))
        participant_ids.update(FormerPlayer.objects.filter(play_key=primary_play.pk).values_list("player", flat=True))
    # A record of voiding all of a player's matches lists their ids, and is indexed by that player.
    for participant_id in sorted(participant_ids):
        records = Moderation.objects.filter(player=get_canonical_id(participant_id), action=VOID_ALL_ACTION)
        for pk, record_board_id, before in records.values_list("pk", "board_id", "before"):
            if record_board_id == board_id and new_ids.keys() & before["plays"]:
                match_ids = [new_ids.get(match_id, match_id) for match_id in before["plays"]]
                records.filter(pk=pk).update(before=before | {"plays": match_ids})
