"""The `PlayerData` of imports: their references to plays, their stored renames, and their free text."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, override

import msgspec
from django.db.models import Max, Q
from django.db.models.functions import Coalesce

from players.models import Player
from rankings.engine.player_data import Erasure, PlayerData, TextRedaction
from rankings.engine.sql import log
from rankings.engine.sql.database import Database
from rankings.engine.sync.purging import delete_in_batches
from rankings.features.imports import sql
from rankings.features.imports.erased_ids import record_erased_ids
from rankings.features.imports.references import find_references_to_player
from rankings.features.imports.renames import merge_renames
from rankings.models import Import, ImportState, Play
from rankings.models.erasure import ErasedPlayer
from rankings.models.imports import PARTLY_ADDED_STATES, Hold
from rankings.rules.mentions import MentionMatcher, is_distinctive_name
from rankings.rules.periods import to_micros

UPDATE_BATCH_SIZE = 500


class ImportPlayerData(PlayerData):
    player_columns = ("Hold.player", "Hold.content", "ImportRename.player")

    @override
    def find_former_plays(self, player: Player) -> Iterable[int]:
        return [reference.play_key for reference, _ in find_references_to_player(player.pk)]

    @override
    def find_mentions(self, erasure: Erasure) -> Iterator[TextRedaction]:
        """Outside `erasure.board_ids`, only distinctive names match: "final.csv" is not about a player "Final"."""
        names, player_id = erasure.list_redacted_names(), erasure.player.pk
        all_mentions, distinctive_mentions = MentionMatcher(names), MentionMatcher(filter(is_distinctive_name, names))
        imports = Import.objects.order_by("pk")
        if erasure.by_guest:
            imports = imports.filter(
                Q(file_name__icontains=player_id)
                | Q(error__icontains=player_id)
                | Q(option_fields__icontains=player_id)
            )
        rows = imports.values_list("pk", "board_id", "file_name", "error", "option_fields")
        for pk, board_id, file_name, error, options in rows:
            mentions = all_mentions if board_id in erasure.board_ids else distinctive_mentions
            yield TextRedaction(Import, pk, "file_name", file_name, mentions.redact_text)
            yield TextRedaction(Import, pk, "error", error, all_mentions.redact_text)
            yield TextRedaction(Import, pk, "option_fields", options, partial(_redact_conditions, mentions))

    @override
    def prepare_erasure(self, erasure: Erasure) -> None:
        """Removes the player from references, and excludes them from unfinished and future imports."""
        player_id = erasure.player.pk
        naming_references = [reference for reference, _ in find_references_to_player(player_id)]
        unfinished = Import.objects.filter(state__in=(ImportState.UPLOADED, ImportState.CHECKING, *PARTLY_ADDED_STATES))
        referencing = Import.objects.filter(pk__in={reference.holder_id for reference in naming_references})
        board_ids = set(erasure.board_ids)
        for imports in (unfinished, referencing):
            board_ids.update(imports.values_list("board_id", flat=True))
        record_erased_ids(board_ids, erasure.player_ids)
        _erase_references(player_id, naming_references)

    @override
    def prepare_merge(self, source: Player, target: Player) -> None:
        merge_renames(source, target)

    @override
    def merge_players(self, source_id: str, target_id: str, board_ids: list[int]) -> None:
        references = []
        for reference, content in find_references_to_player(source_id):
            new_content = content.replace_player_ids({source_id: target_id})
            reference.player, reference.content = new_content.player, msgspec.json.encode(new_content).decode()
            references.append(reference)
        Hold.objects.bulk_update(references, ["player", "content"], UPDATE_BATCH_SIZE)
        # A correction to a later time raised `latest_at` only on the plays of its own player.
        for board_id in board_ids:
            imported_plays = Play.objects.filter(board_id=board_id, player_id=target_id, source__isnull=False)
            if latest_at := imported_plays.aggregate(latest_at=Max("played_at"))["latest_at"]:
                sql.RAISE_LATEST(Database(), [(board_id, target_id, to_micros(latest_at))])

    @override
    def purge_board(self, board_id: int) -> None:
        delete_in_batches(ErasedPlayer.objects.filter(board_id=board_id))


def _erase_references(player_id: str, naming_references: list[Hold]) -> None:
    """Deletes the references to the player's plays, and clears the content of `naming_references`."""
    plays = Play.objects.filter(board_id__in=log.list_played_boards(Database(), player_id), player_id=player_id)
    imported_plays = plays.filter(source__isnull=False, is_match=None, match=None)
    Hold.objects.filter(play_key__in=imported_plays.values("pk")).delete()
    # A match stays in the log, and so do the references to it.
    matches = Play.objects.filter(pk__in=plays.values(primary_key=Coalesce("match", "pk")), is_match=True)
    match_references = Hold.objects.filter(play_key__in=matches.values("pk"), player__isnull=False)
    retained_keys = set(match_references.values_list("pk", flat=True))
    for reference in naming_references:
        # If a later file reassigned the play, undoing that file must void it instead of restoring `player_id`.
        reference.dropped, reference.content, reference.player = reference.pk not in retained_keys, None, None
    Hold.objects.bulk_update(naming_references, ["dropped", "content", "player"], UPDATE_BATCH_SIZE)


def _redact_conditions(mentions: MentionMatcher, options: dict[str, Any]) -> dict[str, Any]:
    """Redacts the values of an import's `where` conditions, such as `player!=mk77`."""
    if not options.get("where"):
        return options
    conditions = (condition.partition("=") for condition in options["where"])
    return options | {
        "where": [column + operator + mentions.redact_text(value) for column, operator, value in conditions]
    }


PLAYER_DATA = ImportPlayerData()
