"""Each call of the API, described once for both the blocking client and the async one."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Unpack
from uuid import uuid4

from banzuke_client import shapes
from banzuke_client.protocol import Call, Pagination, advance_cursor, advance_offset, build_path
from banzuke_client.shapes import Id

DEFAULT_PAGE_SIZE = 1000


def request(method: str, path: str, body: Any = None, **query: Any) -> Call[Any]:
    """Makes any other call of the API, with the same retries. `path` follows `/api/v1`."""
    return Call(method, path, query, body)


def play(
    board: str,
    player: Id,
    score: shapes.SentScore | None = None,
    *,
    movement: bool = False,
    **fields: Unpack[shapes.PlayFields],
) -> Call[shapes.Receipt]:
    """Sends one play. With `movement`, each result also has `previous_rank` and `passed`."""
    body = _add_id({"player": player, "score": score, **fields})
    return Call("POST", build_path("boards", board, "plays"), {"include": "movement" if movement else None}, body)


def play_many(board: str, plays: Iterable[shapes.Play]) -> Call[shapes.ListReceipt]:
    """Sends up to 1,000 plays. The write is atomic."""
    return Call("POST", build_path("boards", board, "plays"), body=[_add_id(item) for item in plays])


def play_across(plays: Iterable[shapes.BoardPlay]) -> Call[list[shapes.Receipt]]:
    """Sends up to 100 plays, each to its own `board`. The write is atomic."""
    return Call("POST", "/plays", body=[_add_id(item) for item in plays], result_field="plays")


def match(board: str, sides: Sequence[shapes.Side], **fields: Unpack[shapes.MatchFields]) -> Call[shapes.MatchReceipt]:
    """Sends one match, and returns each of its players' results."""
    return Call("POST", build_path("boards", board, "matches"), body=_add_id({"sides": sides, **fields}))


def match_many(board: str, matches: Iterable[shapes.Match]) -> Call[shapes.ListReceipt]:
    """Sends up to 1,000 matches. The write is atomic."""
    return Call("POST", build_path("boards", board, "matches"), body=[_add_id(item) for item in matches])


def entries(board: str, **query: Unpack[shapes.PageQuery]) -> Call[shapes.Page]:
    """Returns a page of a ranking, or with `player` those players alone. An empty list gives no entries."""
    return Call("GET", build_path("boards", board, "entries"), query)


def rank(board: str, player: Id, **query: Unpack[shapes.RankQuery]) -> Call[shapes.Rank | None]:
    """Returns a player's rank and those `around` them, or None if they are not ranked."""
    return Call("GET", build_path("boards", board, "players", player), query, none_for=("not_ranked",))


def borders(board: str, **query: Unpack[shapes.RankingQuery]) -> Call[list[shapes.Border]]:
    """Returns the last rank and score inside each tier."""
    return Call("GET", build_path("boards", board, "borders"), query, result_field="borders")


def league(board: str, player: Id, *, period: str | None = None) -> Call[shapes.League]:
    """Returns the table of a player's cohort."""
    return Call("GET", build_path("boards", board, "league", player), {"period": period})


def team(board: str, team: Id, *, period: str | None = None, offset: int = 0, limit: int = 100) -> Call[shapes.Page]:
    """Returns each member's contribution to a team."""
    return Call("GET", build_path("boards", board, "teams", team), {"period": period, "offset": offset, "limit": limit})


def history(board: str, *, period: str | None = None, cursor: str | None = None) -> Call[shapes.History]:
    """Returns a period's borders by the hour. A reply has the latest 100 days, and `next_cursor` leads further back."""
    return Call("GET", build_path("boards", board, "history"), {"period": period, "cursor": cursor})


def replay(board: str, player: Id, *, period: str | None = None) -> Call[bytes | None]:
    """Returns the replay of the play that achieved a player's standing, or None if none is kept."""
    path = build_path("boards", board, "replays", player)
    return Call("GET", path, {"period": period}, as_bytes=True, none_for=("no_replay", "not_ranked"))


def claim(award: str, claim_id: Id) -> Call[shapes.Claim]:
    """Records that an award is being paid. Store `claim_id` first: only the same one succeeds again."""
    return Call("POST", build_path("awards", award, "claim"), body={"claim_id": claim_id}, result_field="claim")


def create_token(player: Id, *, seconds: int = 24 * 3600) -> Call[shapes.Token]:
    """Makes a token with which a player's own device can send their plays."""
    return Call("POST", "/tokens", body={"player": player, "seconds": seconds})


def revoke_tokens(player: Id) -> Call[None]:
    """Revokes a player's tokens."""
    return Call("DELETE", "/tokens", {"player": player})


def all_entries(
    board: str, *, page_size: int = DEFAULT_PAGE_SIZE, **query: Unpack[shapes.RankingQuery]
) -> Pagination[shapes.Entry]:
    """Yields a whole ranking, best first. A player who moves meanwhile may be missed, or come twice."""
    return Pagination(entries(board, limit=page_size, **query), "entries", advance_offset)


def log(board: str, *, player: Id | None = None, page_size: int = DEFAULT_PAGE_SIZE) -> Pagination[shapes.LoggedPlay]:
    """Yields a board's plays, last received first."""
    first: Call[Any] = Call("GET", build_path("boards", board, "plays"), {"player": player, "limit": page_size})
    return Pagination(first, "plays", advance_cursor)


def matches(
    board: str, *, player: Id | None = None, page_size: int = DEFAULT_PAGE_SIZE
) -> Pagination[shapes.LoggedMatch]:
    """Yields a board's matches, last received first."""
    first: Call[Any] = Call("GET", build_path("boards", board, "matches"), {"player": player, "limit": page_size})
    return Pagination(first, "matches", advance_cursor)


def awards(
    player: Id | None = None, *, team: Id | None = None, claimed: bool | None = None, page_size: int = DEFAULT_PAGE_SIZE
) -> Pagination[shapes.Award]:
    """Yields a player's or a team's awards on all boards, newest first."""
    query = {"player": player, "team": team, "claimed": claimed, "limit": page_size}
    return Pagination(Call("GET", "/awards", query), "awards", advance_cursor)


def board_awards(
    board: str,
    period: str,
    *,
    of: Literal["players", "teams", "league", "all"] | None = None,
    segment: str | None = None,
    page_size: int = DEFAULT_PAGE_SIZE,
) -> Pagination[shapes.Award]:
    """Yields a period's finalized awards, all from one revision. `of="all"` covers every ranking, and top-ups."""
    query = {"period": period, "of": of, "segment": segment, "limit": page_size}
    return Pagination(Call("GET", build_path("boards", board, "awards"), query), "awards", advance_cursor)


def _add_id(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {"id": uuid4().hex} | {name: value for name, value in fields.items() if value is not None}
