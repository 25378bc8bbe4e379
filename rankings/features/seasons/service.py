"""Creating, moving, closing and deleting seasons."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime
from typing import Annotated, Any
from zoneinfo import ZoneInfo

import msgspec
from django.db import IntegrityError, transaction
from msgspec import Meta, Struct

from rankings.engine.sync import job_queue, retention
from rankings.engine.write.board_transaction import BoardTransaction, open_board_transaction
from rankings.engine.write.new_rankings import schedule_period_ends
from rankings.engine.write.rebuild import begin_rebuild, continue_rebuild
from rankings.features.awards.finalization import count_finalized_awards, discard_period, reopen_period
from rankings.features.awards.overlaps import check_season_span
from rankings.features.leagues.periods import discard_league_period, move_league_period
from rankings.features.webhooks.service import enqueue_event
from rankings.models import Board, Ranking, Season, SeasonBoard
from rankings.rules import clock
from rankings.rules.board import check_zone, convert_to_struct
from rankings.rules.leagues import check_divisions_named
from rankings.rules.periods import Period, parse_timestamp, to_datetime, to_micros
from rankings.rules.problems import Conflict, Invalid, NotFound
from rankings.rules.seasons import compute_next_end, derive_next_name
from rankings.rules.shapes import describe_field
from rankings.rules.text import Slug, check_slug, check_text
from rankings.rules.tiers import Tiers, check_audiences, check_reachable, check_tiers


class SeasonFields(Struct, forbid_unknown_fields=True, kw_only=True):
    slug: Annotated[
        Slug,
        describe_field("The id in URLs, which cannot be changed. 1 to 64 lower-case letters, digits, `-` and `_`."),
    ]
    name: Annotated[str, describe_field("The display name. By default, the slug.")] = ""
    starts_at: Annotated[str, describe_field("The start, inclusive, as ISO 8601 with an offset.")]
    ends_at: Annotated[str, describe_field("The end, exclusive.")]
    timezone: Annotated[
        str | None,
        describe_field("The IANA time zone for the admin's display and the next season. Default: its first board's."),
    ] = None
    boards: Annotated[
        list[Slug], Meta(max_length=500), describe_field("The slugs of its boards. One board's seasons never overlap.")
    ]
    tiers: Annotated[Tiers, describe_field("If not empty, these override the boards' tiers.")] = ()


def get_season_fields(season: Season) -> dict[str, Any]:
    """Returns the fields of `season` in the format that `create_season` accepts."""
    return {
        "slug": season.slug,
        "name": season.name,
        "starts_at": msgspec.to_builtins(season.starts_at),
        "ends_at": msgspec.to_builtins(season.ends_at),
        "timezone": season.timezone,
        "boards": [board.slug for board in season.boards.all()],
        "tiers": season.tier_fields,
    }


def derive_next_season(season: Season) -> dict[str, Any]:
    """Returns the fields that differ in the next season, which starts at the end of `season` with its planned
    length.
    """
    zone = ZoneInfo(season.timezone)
    start, next_start = season.starts_at.astimezone(zone), season.ends_at.astimezone(zone)
    return {
        "name": derive_next_name(season.name, " ", start, next_start),
        "slug": derive_next_name(season.slug, "-", start, next_start),
        "starts_at": season.ends_at,
        "ends_at": compute_next_end(start, season.planned_ends_at or season.ends_at, next_start, zone),
    }


def create_season(fields: Mapping[str, Any]) -> Season:
    """Creates a season. The times in `fields` are datetimes or ISO 8601 strings.

    Plays that are already logged are aggregated, in the background on a large board.
    """
    return _save_season(Season(), fields)


def change_season(season: Season, changes: Mapping[str, Any], *, delete_awards: bool = False) -> Season:
    """Updates `season`. Removing a board that has finalized awards in it requires `delete_awards`."""
    return _save_season(season, changes, delete_awards=delete_awards)


def close_season(season: Season) -> Season:
    """Ends `season` now, unless it has already ended."""
    if to_micros(season.starts_at) >= clock.get_time():
        raise Conflict("The season has not started. Delete or move it instead.", code="not_started")
    return _save_season(season, {}, should_close=True)


def delete_season(season: Season, *, delete_awards: bool = False) -> None:
    """Deletes `season` with its rankings. Finalized awards require `delete_awards`. Plays and claims are retained."""
    with transaction.atomic():
        season = _lock_season(season)
        with _open_board_transactions(board.pk for board in season.boards.all()) as board_txs:
            _remove_boards(list(board_txs.values()), season, delete_awards)
            season.delete()


def publish_season_starts() -> None:
    for season in Season.objects.filter(start_announced=False, starts_at__lte=to_datetime(clock.get_time())):
        with transaction.atomic():
            if Season.objects.filter(pk=season.pk, start_announced=False).update(start_announced=True):
                fields = get_season_fields(season)
                enqueue_event("season.started", {"season": fields.pop("slug"), **fields})


def _lock_season(season: Season) -> Season:
    if locked := Season.objects.select_for_update().filter(pk=season.pk).first():
        return locked
    raise NotFound("The season has been deleted.", code="no_such_season")


@contextmanager
def _open_board_transactions(board_ids: Iterable[int]) -> Iterator[dict[int, BoardTransaction]]:
    """Opens a transaction for each of `board_ids`. Locks are acquired in id order to prevent deadlocks."""
    with ExitStack() as stack:
        yield {board_id: stack.enter_context(open_board_transaction(board_id)) for board_id in sorted(board_ids)}


def _save_season(
    season: Season, changes: Mapping[str, Any], *, should_close: bool = False, delete_awards: bool = False
) -> Season:
    changes = {name: value.isoformat() if isinstance(value, datetime) else value for name, value in changes.items()}
    with transaction.atomic():
        season = _lock_season(season) if season.pk else season
        fields = convert_to_struct((get_season_fields(season) if season.pk else {}) | changes, SeasonFields)
        period, boards = _check_fields(season, fields)
        linked_board_ids = {board.pk for board in season.boards.all()} if season.pk else set()
        with _open_board_transactions(linked_board_ids | boards.keys()) as board_txs:
            _check_tiers_fit(season, fields.tiers, [board_txs[board_id] for board_id in boards])
            if should_close:
                # Read the clock under the board locks, so that the season contains every earlier play and no later one.
                now = max([clock.get_time(), *(board_tx.now for board_tx in board_txs.values())])
                period = period._replace(ends_at=min(period.ends_at or now, now))
                season.planned_ends_at = season.planned_ends_at or season.ends_at
            elif season.pk and to_micros(season.ends_at) != period.ends_at:
                season.planned_ends_at = None
            season.timezone = check_zone(fields.timezone or get_default_time_zone(boards.values()))
            _store_season(season, fields, period)
            _remove_boards(
                [board_txs[board_id] for board_id in linked_board_ids - boards.keys()], season, delete_awards
            )
            rebuilding_txs = [
                board_txs[pk]
                for pk, board in boards.items()
                if _apply_season_to_board(board_txs[pk], board, season, period)
            ]
    for board_tx in rebuilding_txs:
        continue_rebuild(board_tx)
    return season


def _check_fields(season: Season, fields: SeasonFields) -> tuple[Period, dict[int, Board]]:
    if season.pk and check_slug(fields.slug) != season.slug:
        raise Invalid("slug", "cannot be changed, since games and links rely on it.")
    check_text("name", fields.name)
    check_tiers(fields.tiers)
    starts_at, ends_at = parse_timestamp("starts_at", fields.starts_at), parse_timestamp("ends_at", fields.ends_at)
    if ends_at <= starts_at:
        raise Invalid("ends_at", "must be after `starts_at`.")
    boards = Board.objects.filter(slug__in=fields.boards).order_by("pk")
    if missing := set(fields.boards) - {board.slug for board in boards}:
        raise Invalid("boards", f"there is no board '{min(missing)}'.")
    return Period(f"season:{fields.slug}", "season", starts_at, ends_at), {board.pk: board for board in boards}


def get_default_time_zone(boards: Iterable[Board]) -> str:
    """Returns a season's default time zone: that of the first of `boards` by slug."""
    first = min(boards, key=lambda board: board.slug or "", default=None)
    return first.rules.timezone if first else "UTC"


def _check_tiers_fit(season: Season, tiers: Tiers, board_txs: Sequence[BoardTransaction]) -> None:
    """Validates changed `tiers` against all of the season's boards, and unchanged ones against added boards."""
    are_tiers_changed = tiers != season.tiers
    if are_tiers_changed and board_txs:
        check_audiences(
            tiers, sorted({audience for board_tx in board_txs for audience in board_tx.board.latest.rules.audiences})
        )
        leagues = [league for board_tx in board_txs if (league := board_tx.board.latest.rules.league)]
        check_divisions_named(tiers, sorted({division for league in leagues for division in league.divisions}))
    for board_tx in board_txs:
        if are_tiers_changed or season.period not in board_tx.board.seasons:
            check_reachable(tiers, board_tx.board.latest.rules.order)


def _store_season(season: Season, fields: SeasonFields, period: Period) -> None:
    assert period.starts_at is not None and period.ends_at is not None
    season.slug, season.name = fields.slug, fields.name or fields.slug
    season.tier_fields = msgspec.to_builtins(fields.tiers)
    season.starts_at, season.ends_at = to_datetime(period.starts_at), to_datetime(period.ends_at)
    now = clock.get_time()
    if period.starts_at > now or not season.pk:
        # A season that is created after its end publishes no `season.started`.
        season.start_announced = period.has_ended(now)
    try:
        with transaction.atomic():
            season.save()
    except IntegrityError:
        raise Conflict(f"'{season.slug}' is taken by another season.", code="slug_taken", field="slug") from None


def _apply_season_to_board(board_tx: BoardTransaction, board: Board, season: Season, period: Period) -> bool:
    """Adds `board` to `season`, or updates the season's dates on it. Returns whether a rebuild was started."""
    move_league_period(board_tx, period)
    others = board.seasons.exclude(pk=season.pk)
    if other := others.filter(starts_at__lt=season.ends_at, ends_at__gt=season.starts_at).first():
        times = f"{other.starts_at:%Y-%m-%d %H:%M} to {other.ends_at:%Y-%m-%d %H:%M} UTC"
        detail = f"On the board '{board.slug}' this overlaps the season '{other.slug}', which runs from {times}."
        raise Invalid(None, detail, code="seasons_overlap")
    rules = board_tx.board.latest.rules
    if "season" not in rules.periods:
        rule_fields = msgspec.to_builtins(msgspec.structs.replace(rules, periods=(*rules.periods, "season")))
        Board.objects.filter(pk=board.pk).update(rule_fields=rule_fields)
    link, _ = SeasonBoard.objects.get_or_create(season=season, board=board)
    board_tx.bump_revision()
    before = board_tx.board.latest.seasons.get(period.name)
    if before and before.ranking.period == period:
        return False
    check_season_span(board, season.uid, before.ranking.period if before else None, period)
    rankings = Ranking.objects.filter(board=board, period=period.name, retired=False)
    rankings.update(
        starts_at=period.starts_at, ends_at=period.ends_at, leaves_at=retention.get_eviction_time(period, board_tx.now)
    )
    if period.has_ended(board_tx.now):
        schedule_period_ends(board_tx.database, board.pk, [period], board_tx.now)
    else:
        reopen_period(board_tx, period.name, to_micros(season.ends_at))
    if not _has_affected_plays(board_tx, before.ranking.period if before else None, period):
        return False
    SeasonBoard.objects.filter(pk=link.pk).update(counted=False)
    begin_rebuild(board_tx)
    return True


def _has_affected_plays(board_tx: BoardTransaction, before: Period | None, after: Period) -> bool:
    """Returns whether a logged play may lie in the symmetric difference of `before` and `after`."""
    if board_tx.earliest_at is None:
        return False
    periods = [before, after] if before else [after]
    bounds = sorted(bound for period in periods for bound in (period.starts_at, period.ends_at) if bound is not None)
    spans = zip(bounds[::2], bounds[1::2], strict=True)
    return any(start < end and start <= board_tx.latest_at and board_tx.earliest_at < end for start, end in spans)


def _remove_boards(board_txs: Sequence[BoardTransaction], season: Season, delete_awards: bool) -> None:
    """Removes the boards of `board_txs` from `season`."""
    award_count = count_finalized_awards([board_tx.board.id for board_tx in board_txs], season.period)
    if award_count and not delete_awards:
        detail = f"This would delete finalized awards: {award_count:,} in all. Confirm it with `delete_awards`."
        raise Conflict(detail, code="has_awards")
    for board_tx in board_txs:
        board_id = board_tx.board.id
        SeasonBoard.objects.filter(season=season, board_id=board_id).delete()
        Ranking.objects.filter(board_id=board_id, period=season.period).update(retired=True)
        discard_period(board_tx, season.period)
        job_queue.enqueue_on_commit("purge_board", board_id)
        discard_league_period(board_tx, season.period)
        board_tx.bump_revision()
