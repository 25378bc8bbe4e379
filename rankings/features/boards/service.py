"""Creating, changing and deleting boards."""

import operator
from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
from django.db import IntegrityError, transaction
from django.db.models import F

from rankings.engine.purge import purge_board
from rankings.engine.sync import job_queue
from rankings.engine.write.board_transaction import BoardTransaction, open_board_transaction
from rankings.engine.write.rebuild import INLINE_REBUILD_LIMIT, begin_rebuild, continue_rebuild
from rankings.engine.write.rebuild_status import cancel_rebuild
from rankings.features.awards.overlaps import check_calendar_change
from rankings.features.boards.rule_checks import check_log_fits, check_plays_fit
from rankings.features.merges.result_updates import restart_merges
from rankings.models import Board, BoardState, Merge, PeriodEndTask, Ranking, RatingRecomputation, SeasonBoard
from rankings.rules.board import Rules, convert_to_struct, make_rules
from rankings.rules.board_patch import apply_board_patch
from rankings.rules.merges import check_merge_spec
from rankings.rules.periods import to_datetime
from rankings.rules.problems import Conflict, Invalid
from rankings.rules.shapes import describe_field
from rankings.rules.text import Slug, check_slug, check_text
from rankings.rules.tiers import FOR_LEAGUE, FOR_TEAMS, Tier


class BoardFields(Rules, frozen=True, kw_only=True):
    slug: Annotated[
        Slug,
        describe_field("The id in URLs, which cannot be changed. 1 to 64 lower-case letters, digits, `-` and `_`."),
    ]
    name: Annotated[str, describe_field("The display name. By default, the slug.")] = ""
    public: Annotated[bool, describe_field("Whether anyone may see its pages and read it without a key.")] = False


def get_board_fields(board: Board) -> dict[str, Any]:
    """Returns the fields of `board` in the format that `create_board` accepts."""
    return {"slug": board.slug, "name": board.name, "public": board.public, **msgspec.to_builtins(board.rules)}


def check_fields(fields: Mapping[str, Any], previous_rules: Rules | None = None) -> tuple[BoardFields, Rules]:
    """Validates `fields`. Returns them as a struct, and the subset that forms the board's rules."""
    if isinstance(slug := fields.get("slug"), str):
        check_slug(slug)  # its error describes the format, whereas the struct's only quotes the pattern
    board_fields = convert_to_struct(fields, BoardFields)
    rules = make_rules(
        {name: value for name, value in fields.items() if name in Rules.__struct_fields__}, previous_rules
    )
    return msgspec.structs.replace(board_fields, name=check_text("name", board_fields.name or board_fields.slug)), rules


def create_board(fields: Mapping[str, Any]) -> Board:
    board_fields, rules = check_fields(fields)
    try:
        with transaction.atomic():
            board = Board.objects.create(
                slug=board_fields.slug,
                name=board_fields.name,
                public=board_fields.public,
                rule_fields=msgspec.to_builtins(rules),
            )
            BoardState.objects.create(board=board)
            with open_board_transaction(board.pk):
                return board
    except IntegrityError:
        raise Conflict(f"'{board_fields.slug}' is taken by another board.", code="slug_taken", field="slug") from None


def change_board(board: Board, changes: Mapping[str, Any], *, merge_objects: bool = False) -> Board:
    """Updates `board`. New rules rebuild a small board before this returns, and a large one in the background.

    Each field in `changes` replaces the stored one. With `merge_objects`, `apply_board_patch` applies them
    instead.
    """
    apply_changes = apply_board_patch if merge_objects else operator.or_
    # The slow checks run before the lock is acquired. Under the lock, only the plays logged since are checked.
    checked_sequence_number = BoardState.objects.filter(board=board).values_list("arrivals", flat=True).first() or 0
    _, rules = check_fields(apply_changes(get_board_fields(board), dict(changes)), board.rules)
    check_log_fits(board, rules)
    with open_board_transaction(board.pk) as board_tx:
        board = Board.objects.get(pk=board.pk)
        board_fields, rules = check_fields(apply_changes(get_board_fields(board), dict(changes)), board.rules)
        if board_fields.slug != board.slug:
            raise Invalid("slug", "cannot be changed, since games and links rely on it.")
        check_plays_fit(board, rules, after=checked_sequence_number)
        _check_dependants(board_tx, rules)
        _check_season_tiers(board, rules, board_tx.now)
        check_calendar_change(board, rules)
        has_failed_rebuild = bool(board_tx.board.rebuild_status.error)
        needs_rebuild = has_failed_rebuild or not rules.has_same_ranking(board.rules)
        if rules.finalize_after != board.rules.finalize_after:
            PeriodEndTask.objects.filter(board=board).update(due_at=F("ends_at"))
        board.name, board.public, board.rule_fields = board_fields.name, board_fields.public, msgspec.to_builtins(rules)
        board.save(update_fields=["name", "public", "rule_fields"])
        board_tx.bump_revision()
        if needs_rebuild:
            begin_rebuild(board_tx)
    if needs_rebuild:
        continue_rebuild(board_tx)
    return board


def _check_dependants(board_tx: BoardTransaction, rules: Rules) -> None:
    if board_tx.last_sequence_number and rules.takes_matches != board_tx.board.latest.rules.takes_matches:
        logged, other = ("plays", "matches") if rules.takes_matches else ("matches", "plays")
        raise Invalid(None, f"This board has logged {logged}, so it cannot take {other}.", code="would_lose_data")
    if board_tx.board.seasons and "season" not in rules.periods:
        raise Invalid("periods", "must keep `season` while the board is in a season. Take it out of its seasons first.")
    for merge in board_tx.board.merges.values():
        try:
            check_merge_spec(rules, merge.spec)
        except Invalid as error:
            raise Invalid(None, f"The merge '{merge.slug}' would no longer work. {error}") from None


def _check_season_tiers(board: Board, rules: Rules, now: int) -> None:
    """Rejects `rules` if a tier of a running or future season would have no ranking on any of its boards."""
    for season in board.seasons.filter(ends_at__gt=to_datetime(now)).order_by("starts_at"):
        for tier in season.tiers:
            if _has_ranking_for_tier(rules, tier) or not _has_ranking_for_tier(board.rules, tier):
                continue
            if not any(_has_ranking_for_tier(other.rules, tier) for other in season.boards.exclude(pk=board.pk)):
                field = tier.audience if tier.audience in (FOR_TEAMS, FOR_LEAGUE) else "segments"
                detail = f"would leave the tier '{tier.name}' of the season '{season.slug}' with no ranking."
                raise Invalid(field, f"{detail} Remove that tier from the season first.")


def _has_ranking_for_tier(rules: Rules, tier: Tier) -> bool:
    divisions = rules.league.divisions if rules.league else ()
    return tier.audience in rules.audiences and tier.division in (None, *divisions)


def delete_board(board: Board) -> None:
    """Deletes `board` and releases its slug immediately. A job purges a large board's rows and Redis keys."""
    with open_board_transaction(board.pk) as board_tx:
        Ranking.objects.filter(board=board).exclude(retired=True).update(retired=True)
        restart_merges(Merge.objects.filter(board=board))
        job_queue.enqueue_on_commit("purge_board", board.pk)
        cancel_rebuild(board_tx)
        for dependants in (
            board.merges,
            RatingRecomputation.objects,
            SeasonBoard.objects,
            PeriodEndTask.objects,
        ):
            dependants.filter(board=board).delete()
        Board.objects.filter(pk=board.pk).update(slug=None, public=False)
        board_tx.bump_revision()
    if board_tx.last_sequence_number <= INLINE_REBUILD_LIMIT:
        transaction.on_commit(lambda: purge_board(board.pk))
