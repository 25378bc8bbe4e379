"""The endpoint that writes plays to several boards in one transaction."""

from functools import partial
from typing import Annotated

from msgspec import Meta, Struct

from rankings.auth.keys import Caller
from rankings.engine import board_cache
from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.submit import submit_multi_board_plays
from rankings.features.plays.api.plays import PlayReceipt, SendQuery, restrict_to_key
from rankings.rules.plays import SentPlay, check_play
from rankings.rules.problems import Invalid, Problem
from rankings.rules.scores import to_number
from rankings.rules.shapes import describe_field
from rankings.web.api.access import WriteKey
from rankings.web.api.base import ApiView, define_operation
from rankings.web.api.replies import Reply

MAX_PLAYS, MAX_BOARDS = 100, 20


class BoardPlay(SentPlay, kw_only=True, gc=False):
    board: Annotated[str, describe_field("The slug of the board that it goes to.")]


class Receipts(Struct):
    plays: Annotated[list[PlayReceipt], describe_field("Each play's own reply, in the order in which they were sent.")]


class MultiBoardPlaysView(ApiView):
    openapi_tag = "Events"

    @define_operation("send_plays_to_boards", WriteKey, hot=True, replies={200: Receipts})
    def post(self, query: SendQuery, body: Annotated[list[BoardPlay], Meta(max_length=MAX_PLAYS)]) -> Reply:
        """Send plays to several boards at once. They are recorded atomically, and sending them again is safe."""
        return Reply(
            board_cache.run_with_boards(
                partial(self._resolve_boards, body), partial(_submit_plays, body, query, self.caller)
            )
        )

    def _resolve_boards(self, body: list[BoardPlay]) -> dict[str, BoardSnapshot]:
        """Returns the boards named in `body`, by slug. Raises a Problem for one that the key cannot access."""
        boards: dict[str, BoardSnapshot] = {}
        try:
            for index, play_input in enumerate(body):  # noqa: B007
                if play_input.board in boards:
                    continue
                if len(boards) == MAX_BOARDS:
                    raise Invalid("board", f"is one too many: a request can write to {MAX_BOARDS} boards.")
                boards[play_input.board] = self.run_with_board(play_input.board, lambda board: board)
        except Problem as problem:
            raise problem.set_index(index) from None
        return boards


def _submit_plays(
    body: list[BoardPlay], query: SendQuery, key: Caller | None, boards: dict[str, BoardSnapshot]
) -> Receipts:
    plays = []
    try:
        for play_input in body:
            board = boards[play_input.board].latest
            plays.append((board, restrict_to_key(check_play(board.rules, play_input), key)))
    except Problem as problem:
        raise problem.set_index(len(plays)) from None
    receipts = submit_multi_board_plays(plays, movement=bool(query.include))
    return Receipts(
        [
            PlayReceipt(
                id=play.id,
                player=play.player,
                score=to_number(play.score, board.rules.decimals),
                duplicate=receipt.duplicate,
                results=receipt.results,
                pending=receipt.pending,
            )
            for (board, play), receipt in zip(plays, receipts, strict=True)
        ]
    )
