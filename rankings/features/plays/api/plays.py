"""Endpoints that submit plays and read the log."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from django.db.models import prefetch_related_objects
from msgspec import Meta, Struct

from rankings.auth import rate_limits
from rankings.auth.keys import Caller
from rankings.auth.token_cache import Token
from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.read.log import LoggedPlay, list_plays_before, serialize_play
from rankings.engine.submit import Receipt, Result, submit_list, submit_play
from rankings.features.review.listing import list_queue_keys
from rankings.features.review.screening import mark_for_review
from rankings.features.tokens.rejections import count_rejection
from rankings.rules.board import Rules
from rankings.rules.plays import SentPlay, ValidatedPlay, check_play
from rankings.rules.problems import Invalid, Problem, truncate_text
from rankings.rules.scores import Number, to_number
from rankings.rules.shapes import NextCursor, PlayerId, describe_field
from rankings.rules.text import check_id
from rankings.rules.token_plays import TokenPlay, check_token_play
from rankings.web.api.access import ReadKey, WriteKeyOrToken
from rankings.web.api.base import ApiView, define_operation
from rankings.web.api.parsing import CursorQuery, Query
from rankings.web.api.replies import Reply

MAX_LIST = 1000
KeyPlays = SentPlay | Annotated[list[SentPlay], Meta(max_length=MAX_LIST)]


class SendQuery(Query, frozen=True, kw_only=True):
    include: Annotated[
        Literal["movement"] | None, describe_field("`movement` adds `previous_rank` and `passed` to each result.")
    ] = None


class PlayReceipt(Struct, omit_defaults=True, gc=False):
    id: Annotated[str, describe_field("The play's id.")]
    player: PlayerId
    score: Annotated[Number, describe_field("The play's score.")]
    duplicate: Annotated[bool, describe_field("True if the board had this play already, and did not count it again.")]
    results: Annotated[list[Result], describe_field("The player's standing in each period that the play counts in.")]
    pending: Annotated[
        bool,
        describe_field(
            "Present if Redis could not be updated. The plays are durable, and reads show them within 10 s."
        ),
    ] = False
    held: Annotated[bool, describe_field("Present if the play waits for review, and does not count until then.")] = (
        False
    )


class ListReceipt(Struct, omit_defaults=True):
    accepted: Annotated[int, describe_field("How many were new.")]
    duplicates: Annotated[int, describe_field("How many the board had already.")]
    pending: Annotated[
        bool,
        describe_field(
            "Present if Redis could not be updated. The plays are durable, and reads show them within 10 s."
        ),
    ] = False


class LogQuery(CursorQuery, frozen=True, kw_only=True):
    player: Annotated[str | None, describe_field("Only this player's plays.")] = None
    held: Annotated[bool, describe_field("Only the review queue: each visible player's best held plays.")] = False


class Log(Struct):
    plays: Annotated[list[LoggedPlay], describe_field("Most recently received first.")]
    next_cursor: NextCursor


def _build_play_reply(board: BoardSnapshot, play: ValidatedPlay, displayed_id: str, receipt: Receipt) -> Reply:
    score = to_number(play.score, board.rules.decimals)
    play_receipt = PlayReceipt(
        displayed_id, play.player, score, receipt.duplicate, receipt.results, receipt.pending, receipt.held
    )
    if receipt.held:
        return Reply(play_receipt, 202)
    return Reply(play_receipt, 200 if receipt.duplicate else 201)


def restrict_to_key(play: ValidatedPlay, key: Caller | None) -> ValidatedPlay:
    """Sets `key_board_ids` from the key that sent `play` or made its token, and returns `play`. A guest has no key."""
    play.key_board_ids = key.boards if key else None
    return play


def record_list[Input](
    board: BoardSnapshot, play_inputs: list[Input], check: Callable[[Rules, Input], ValidatedPlay], key: Caller | None
) -> Reply:
    """Validates each of `play_inputs` with `check`, and records them in one transaction. They may be matches."""
    plays = []
    try:
        for play_input in play_inputs:
            plays.append(restrict_to_key(check(board.rules, play_input), key))
    except Problem as problem:
        raise problem.set_index(len(plays)) from None
    recorded = submit_list(board, plays)
    return Reply(ListReceipt(len(recorded.accepted), len(plays) - len(recorded.accepted), recorded.pending))


class PlaysView(ApiView):
    @define_operation(
        "send_plays",
        WriteKeyOrToken,
        hot=True,
        key_body=KeyPlays,
        token_body=TokenPlay,
        replies={201: PlayReceipt, 200: (PlayReceipt, ListReceipt), 202: PlayReceipt},
    )
    def post(self, board: BoardSnapshot, query: SendQuery, body: SentPlay | list[SentPlay] | TokenPlay) -> Reply:
        """Send one play, or a list that is recorded atomically. Sending a play again is safe.

        A token sends one play at a time, for its own player, and states no `player`, `name` or time.
        """
        if isinstance(body, SentPlay):
            board = board.latest
            play = restrict_to_key(check_play(board.rules, body), self.caller)
            return _build_play_reply(board, play, play.id, submit_play(board, play, movement=bool(query.include)))
        if isinstance(body, TokenPlay):
            assert self.token
            return self._submit_token_play(board, self.token, body, movement=bool(query.include))
        if query.include:
            raise Invalid("include", "goes with one play, since a list's reply has no results.")
        return record_list(board.latest, body, check_play, self.caller)

    def _submit_token_play(self, board: BoardSnapshot, token: Token, play_input: TokenPlay, *, movement: bool) -> Reply:
        play = restrict_to_key(
            check_token_play(board.latest.rules, play_input, token.player, token.issued_to), token.issuer
        )
        play.token = token.digest
        rate_limits.limit_player(self.request.META, "plays", board, token)
        try:
            receipt = submit_play(board.latest, mark_for_review(board, play), movement=movement)
        except Problem as problem:
            # Report the id that the client sent, not the stored one.
            problem.detail = problem.detail.replace(play.id, truncate_text(play_input.id))
            raise
        if receipt.duplicate:
            rate_limits.refund_player(self.request.META)
        return _build_play_reply(board.latest, play, str(play_input.id), receipt)

    def run_operation(self, arguments: dict[str, Any]) -> Reply:
        """Counts a token's rejected play. Only here is an error final, whether it concerns the body, board or score."""
        slug = arguments["slug"]
        try:
            return super().run_operation(arguments)
        except Problem as problem:
            if self.token and problem.status < 500:
                count_rejection(self.token, slug, problem.code)
            raise

    @define_operation("list_plays", ReadKey)
    def get(self, board: BoardSnapshot, query: LogQuery) -> Log:
        """The log, most recently received first. Pass `next_cursor` as `cursor` for the next page."""
        player = None if query.player is None else check_id("player", query.player)
        selected = list_plays_before(board, query.cursor, player, held=query.held)
        if query.held:
            selected = selected.filter(pk__in=list_queue_keys(board, player))
        plays = list(selected[: query.limit + 1])
        page = plays[: query.limit]
        prefetch_related_objects(page, "player")
        return Log(
            [serialize_play(board, play) for play in page],
            str(page[-1].sequence_number) if plays[query.limit :] else None,
        )
