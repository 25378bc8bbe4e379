"""Aggregating plays into a standing.

Plays are ordered by `played_at`, then by sequence number. In a player's standing, a play with no stated time is
ordered after every play with a lower sequence number. A standing's `achieved_at` is the time of the last play
that changed its value, or of its first play.
"""

from bisect import insort
from collections.abc import Iterable, Sequence
from operator import add, attrgetter

from msgspec import Struct, structs

from rankings.rules.board import Rules
from rankings.rules.plays import ValidatedPlay
from rankings.rules.problems import Invalid
from rankings.rules.scores import MAX_UNITS, to_number


class CountedPlay(Struct, array_like=True, frozen=True, gc=False):
    """One of the plays that count on a `count_best` board."""

    score: int
    tiebreaks: tuple[int, ...]
    played_at: int
    sequence_number: int


class Aggregate(Struct, array_like=True, frozen=True, omit_defaults=True, gc=False):
    """A standing's state. Stored as MessagePack in this field order."""

    score: int
    attempts: int
    tiebreaks: tuple[int, ...]  # the named ones, then the countback's number of each place
    achieved_at: int
    sequence_number: int  # the sequence number of the play that achieved it
    latest_at: int
    moved: bool  # on `sum`: some play added a non-zero value
    hidden: bool = False  # the player is hidden: the standing is unranked, and only their replies use it
    record: tuple[int, ...] = ()  # a player's matches won, drawn and lost
    rating: tuple[float, ...] = ()  # unrounded
    best: tuple[CountedPlay, ...] = ()  # with `count_best`, best first


def add_play(
    rules: Rules, aggregate: Aggregate | None, play: ValidatedPlay, *, of_team: bool = False
) -> Aggregate | None:
    """Adds `play`, which has the highest sequence number so far, to `aggregate`.

    Returns None if `play` is out of time order and needs `add_late_plays` or `adjust_aggregate`.
    """
    added = (
        _add_to_best_plays(rules, aggregate, play)
        if rules.count_best
        else _add_by_operator(rules, aggregate, play, of_team)
    )
    if not (added and rules.place_points) or of_team:
        return added
    assert play.details and play.details.part
    record = play.details.part.record
    return structs.replace(
        added, record=tuple(map(add, aggregate.record, record, strict=False)) if aggregate else record
    )


def _add_by_operator(rules: Rules, aggregate: Aggregate | None, play: ValidatedPlay, of_team: bool) -> Aggregate | None:
    played_at, tiebreaks = play.played_at, _get_tiebreaks(rules, play)
    adds = rules.operator == "sum" and bool(play.score or any(tiebreaks))
    if aggregate is None:
        return Aggregate(play.score, play.attempts, tiebreaks, played_at, play.sequence_number, played_at, adds)
    if played_at < aggregate.latest_at:
        if not (play.time_stated or of_team):
            played_at = aggregate.latest_at
        elif rules.operator in ("last", "ratio"):
            return None
    score, moved = play.score, adds or aggregate.moved
    match rules.operator:
        case "sum" if adds:
            achieves = not aggregate.moved or played_at >= aggregate.achieved_at
        case "sum":
            achieves = not moved and played_at < aggregate.achieved_at
        case "ratio":
            achieves = _is_ratio_changed(aggregate.score, aggregate.attempts, play) or any(tiebreaks)
        case "last":
            achieves = (score, tiebreaks) != (aggregate.score, aggregate.tiebreaks)
        case _:
            key, stored_key = (
                _build_comparison_key(rules, score, tiebreaks),
                _build_comparison_key(rules, aggregate.score, aggregate.tiebreaks),
            )
            achieves = key > stored_key or (key == stored_key and played_at < aggregate.achieved_at)
    if rules.operator in ("sum", "ratio"):
        score, tiebreaks = (
            aggregate.score + score,
            tiebreaks and tuple(map(add, aggregate.tiebreaks, tiebreaks, strict=False)),
        )
    elif not achieves:
        score, tiebreaks = aggregate.score, aggregate.tiebreaks
    achieved_at, sequence_number = (
        (played_at, play.sequence_number) if achieves else (aggregate.achieved_at, aggregate.sequence_number)
    )
    return Aggregate(
        score,
        aggregate.attempts + play.attempts,
        tiebreaks,
        achieved_at,
        sequence_number,
        max(played_at, aggregate.latest_at),
        moved,
    )


def _add_to_best_plays(rules: Rules, aggregate: Aggregate | None, play: ValidatedPlay) -> Aggregate:
    """Adds `play` under `count_best`. Of equal plays the earlier counts. The latest counted play sets `achieved_at`."""
    latest_at = max(aggregate.latest_at, play.played_at) if aggregate else play.played_at
    played_at = play.played_at if play.time_stated else latest_at
    best = list(aggregate.best) if aggregate else []
    new = CountedPlay(play.score, _get_tiebreaks(rules, play), played_at, play.sequence_number)
    insort(
        best,
        new,
        key=lambda each: (
            [-n for n in _build_comparison_key(rules, each.score, each.tiebreaks)],
            each.played_at,
            each.sequence_number,
        ),
    )
    del best[rules.count_best :]
    # As on any `sum`, a zero does not change `achieved_at`, except where low wins and zero is a real result.
    timestamps = [
        (each.played_at, each.sequence_number)
        for each in best
        if each.score or any(each.tiebreaks) or rules.order == "low"
    ]
    achieved_at, sequence_number = max(timestamps) if timestamps else (best[0].played_at, best[0].sequence_number)
    tiebreaks = tuple(map(sum, zip(*[each.tiebreaks for each in best], strict=True)))
    score, plays = sum(each.score for each in best), 1 + (aggregate.attempts if aggregate else 0)
    return Aggregate(
        score, plays, tiebreaks, achieved_at, sequence_number, latest_at, bool(timestamps), best=tuple(best)
    )


def sort_plays_by_time(plays: Iterable[ValidatedPlay]) -> list[ValidatedPlay]:
    """Sorts one standing's `plays`, given in sequence order, by their effective time, which becomes `played_at`."""
    timed: list[ValidatedPlay] = []
    latest_at = None
    for play in plays:
        if latest_at is None or play.played_at >= latest_at:
            latest_at = play.played_at
        elif not play.time_stated:
            play = structs.replace(play, played_at=latest_at)
        timed.append(play)
    timed.sort(key=attrgetter("played_at"))
    return timed


def aggregate_plays(rules: Rules, plays: Sequence[ValidatedPlay]) -> Aggregate:
    """Aggregates all `plays` of one player's standing, given in sequence order."""
    aggregate = None
    for play in sort_plays_by_time(plays) if len(plays) > 1 else plays:
        aggregate = add_play(rules, aggregate, play)
    assert aggregate
    return aggregate


def add_late_plays(
    rules: Rules, aggregate: Aggregate, late: Sequence[ValidatedPlay], recent: Sequence[ValidatedPlay]
) -> Aggregate:
    """Adds the `late` plays to a `last` or `ratio` aggregate that already has a play after the earliest of them.

    `recent` contains all of the standing's plays from that earliest one on, `late` included, in effective time
    order.
    """
    late_numbers = {play.sequence_number for play in late}
    recent = recent[next(n for n, play in enumerate(recent) if play.sequence_number in late_numbers) :]
    if rules.operator == "ratio":
        added = adjust_aggregate(rules, aggregate, (), late, recent[-1:])
        assert added
        score, tiebreaks = added.score, added.tiebreaks
        achieving_play = _find_last_ratio_change(rules, score, added.attempts, recent)
    else:
        score, tiebreaks = recent[-1].score, _get_tiebreaks(rules, recent[-1])
        achieving_play = _find_last_value_change(rules, recent)
    if achieving_play:
        achieved = (achieving_play.played_at, achieving_play.sequence_number)
    else:
        # The value predates these plays, unless the first late play now precedes the play that achieved it.
        achieved = min(
            (aggregate.achieved_at, aggregate.sequence_number), (recent[0].played_at, recent[0].sequence_number)
        )
    attempts = aggregate.attempts + sum(play.attempts for play in late)
    return Aggregate(score, attempts, tiebreaks, achieved[0], achieved[1], recent[-1].played_at, moved=False)


def _find_last_ratio_change(
    rules: Rules, score: int, attempts: int, plays: Sequence[ValidatedPlay]
) -> ValidatedPlay | None:
    """Returns the last of `plays` that changed the ratio. `score` and `attempts` are the totals after all of them."""
    for play in reversed(plays):
        score, attempts = score - play.score, attempts - play.attempts
        if _is_ratio_changed(score, attempts, play) or any(_get_tiebreaks(rules, play)):
            return play
    return None


def _find_last_value_change(rules: Rules, plays: Sequence[ValidatedPlay]) -> ValidatedPlay | None:
    """Returns the last of `plays` whose score or tiebreaks differ from the previous play's."""
    for n in range(len(plays) - 1, 0, -1):
        play, previous = plays[n], plays[n - 1]
        if play.score != previous.score or _get_tiebreaks(rules, play) != _get_tiebreaks(rules, previous):
            return play
    return None


def mark_hidden(aggregate: Aggregate) -> Aggregate:
    return structs.replace(aggregate, hidden=True)


def adjust_aggregate(
    rules: Rules,
    aggregate: Aggregate | None,
    removed: Iterable[ValidatedPlay],
    added: Iterable[ValidatedPlay],
    newest_first: Iterable[ValidatedPlay],
) -> Aggregate | None:
    """Subtracts `removed` from a sum or ratio, adds `added`, and finds `achieved_at` by iterating `newest_first`.

    The iteration stops at the first play that changed the value, so its cost does not depend on the play count.
    """
    totals = (
        [aggregate.score, aggregate.attempts, *aggregate.tiebreaks]
        if aggregate
        else [0] * (2 + len(rules.tiebreak_signs))
    )
    for sign, plays in ((-1, removed), (1, added)):
        for play in plays:
            parts = (play.score, play.attempts, *_get_tiebreaks(rules, play))
            totals = [total + sign * part for total, part in zip(totals, parts, strict=True)]
    score, attempts, *tiebreaks = totals
    newest = None
    for play in newest_first:
        newest = newest or play
        score, attempts = score - play.score, attempts - play.attempts
        changed = _is_ratio_changed(score, attempts, play) if rules.operator == "ratio" else play.score != 0
        if moved := changed or any(_get_tiebreaks(rules, play)):
            break
    if newest is None:
        return None
    moved = moved and rules.operator == "sum"
    return Aggregate(
        totals[0], totals[1], tuple(tiebreaks), play.played_at, play.sequence_number, newest.played_at, moved
    )


def check_totals(rules: Rules, aggregate: Aggregate, entrant: str) -> None:
    if abs(aggregate.score) > MAX_UNITS:
        field, limit = "score", to_number(MAX_UNITS, rules.decimals)
    elif aggregate.attempts > MAX_UNITS:
        field, limit = "attempts", MAX_UNITS
    elif aggregate.tiebreaks and max(map(abs, aggregate.tiebreaks)) > MAX_UNITS:
        field, limit = "tiebreaks", MAX_UNITS
    else:
        return
    raise Invalid(field, f"would take the total of '{entrant}' beyond ±{limit}.", code="out_of_range")


def _get_tiebreaks(rules: Rules, play: ValidatedPlay) -> tuple[int, ...]:
    if not rules.tiebreak_signs:
        return ()
    details = play.details
    values_by_name = (details and details.tiebreaks) or {}
    values = [values_by_name.get(name, 0) for name in rules.tiebreak_names]
    if rules.countback and details and details.part:
        values += [int(place == details.part.place) for place in range(1, rules.countback + 1)]
    return tuple(values)


def _is_ratio_changed(score: int, attempts: int, play: ValidatedPlay) -> bool:
    if not attempts:
        return play.attempts > 0
    return play.score * attempts != score * play.attempts


def _build_comparison_key(rules: Rules, score: int, tiebreaks: tuple[int, ...]) -> list[int]:
    key = [score if rules.order == "high" else -score]
    for sign, value in zip(rules.tiebreak_signs, tiebreaks, strict=True):
        key.append(-sign * value)
    return key
