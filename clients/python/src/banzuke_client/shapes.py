"""Request and response types. All are plain dicts, with the API's field names."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any, Literal, NotRequired, Required, TypedDict

Id = str | int
Score = int | Decimal
SentScore = int | Decimal | float | str


class PlayFields(TypedDict, total=False):
    id: Id
    name: str
    played_at: datetime | str
    age_seconds: float  # for a token's play: how long it waited before it was sent
    attempts: int
    facts: Mapping[str, SentScore]
    tiebreaks: Mapping[str, int]
    segments: Mapping[str, Id]
    team: Id
    team_name: str
    metadata: Any
    replay: bytes


class Play(PlayFields, total=False):
    player: Required[Id]
    score: SentScore


class BoardPlay(Play):
    board: str


class Side(TypedDict, total=False):
    players: Required[Sequence[Id]]
    place: int | None  # None if the side did not finish
    points: SentScore
    team: Id


class MatchFields(TypedDict, total=False):
    id: Id
    played_at: datetime | str
    names: Mapping[str, str]
    metadata: Any


class Match(MatchFields):
    sides: Sequence[Side]


class RankingQuery(TypedDict, total=False):
    period: str
    segment: str
    of: Literal["players", "teams"]


class PageQuery(RankingQuery, total=False):
    offset: int
    limit: int
    player: Sequence[Id]
    include: Literal["metadata"]


class RankQuery(RankingQuery, total=False):
    around: int
    include: Literal["metadata"]


class Result(TypedDict):
    period: str
    rank: int | None
    score: Score | None
    previous_score: Score | None
    previous_rank: NotRequired[int | None]
    passed: NotRequired[list[str]]


class Receipt(TypedDict):
    id: str
    player: str
    score: Score
    duplicate: bool
    results: list[Result]
    pending: NotRequired[bool]


class PlayerResults(TypedDict):
    player: str
    results: list[Result]


class MatchReceipt(TypedDict):
    id: str
    duplicate: bool
    players: list[PlayerResults]
    pending: NotRequired[bool]


class ListReceipt(TypedDict):
    accepted: int
    duplicates: int
    pending: NotRequired[bool]


class LoggedPlay(TypedDict):
    id: str
    player: str
    score: Score
    played_at: str
    attempts: int
    voided: bool
    corrected: bool
    held: NotRequired[bool]
    hidden: NotRequired[bool]
    age_seconds: NotRequired[int]
    team: NotRequired[str]
    facts: NotRequired[dict[str, Score]]
    tiebreaks: NotRequired[dict[str, int]]
    segments: NotRequired[dict[str, str]]
    metadata: NotRequired[Any]


class LoggedSide(TypedDict):
    players: list[str | None]  # None for an erased player
    place: int | None
    points: NotRequired[Score]
    hidden: NotRequired[bool]
    team: NotRequired[str]


class LoggedMatch(TypedDict):
    id: str
    played_at: str
    sides: list[LoggedSide]
    voided: bool
    corrected: bool
    metadata: NotRequired[Any]


class Line(TypedDict):
    rank: int
    player: str
    name: str
    score: Score


class Entry(Line):
    achieved_at: str
    tier: NotRequired[str | None]
    tiebreaks: NotRequired[dict[str, int]]
    attempts: NotRequired[int]
    played: NotRequired[int]
    won: NotRequired[int]
    drawn: NotRequired[int]
    lost: NotRequired[int]
    metadata: NotRequired[Any]
    rank_among: NotRequired[int]
    top_percent: NotRequired[Decimal]
    outside_top: NotRequired[bool]
    rank_exact: NotRequired[bool]


class Ranking(TypedDict):
    board: str
    period: str
    starts_at: str | None
    ends_at: str | None
    total: int
    finalized: NotRequired[bool]
    stale: NotRequired[bool]


class Page(Ranking):
    entries: list[Entry]


class Rank(Ranking):
    entry: Entry
    around: list[Entry]


class Border(TypedDict):
    tier: str
    rank: int
    score: Score


class LeagueEntry(TypedDict):
    rank: int
    player: str
    name: str
    score: Score | None
    zone: Literal["up", "stay", "down"]


class League(TypedDict):
    period: str
    ends_at: str | None
    division: str
    cohort: int | None
    settled: bool
    entries: list[LeagueEntry]


class HistoryPoint(TypedDict):
    at: str
    total: int
    borders: list[Border]
    top: NotRequired[list[Line]]


class History(TypedDict):
    period: str
    points: list[HistoryPoint]
    next_cursor: str | None


class Claim(TypedDict):
    id: str | None
    at: str | None
    tier: str | None
    reward: Any


# Written as a call, since `for` is a keyword.
_Audience = TypedDict("_Audience", {"for": str})


class Award(_Audience):
    id: str
    board: str
    period: str
    segment: NotRequired[str]
    division: NotRequired[str]
    rank: int
    player: str
    score: Score
    tier: str
    reward: Any
    claim: Claim | None
    top_up_of: NotRequired[str]
    full_reward: NotRequired[Any]
    already_claimed: NotRequired[Any]


class Token(TypedDict):
    player: str
    token: str
    expires_at: str | None


class Message(TypedDict):
    id: str
    type: str
    timestamp: str
    data: dict[str, Any]
