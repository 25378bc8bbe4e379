"""Downloading replays."""

from typing import Annotated

from django.urls import path
from msgspec import Raw

from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.read.selection import select_ranking
from rankings.features.moderation.service import find_play
from rankings.features.review import replays
from rankings.rules.problems import Invalid
from rankings.rules.shapes import describe_field
from rankings.rules.text import check_id
from rankings.web.api.access import ReadKey
from rankings.web.api.base import ApiView, define_operation
from rankings.web.api.parsing import Query
from rankings.web.api.replies import DOWNLOAD, Reply


class ReplayQuery(Query, frozen=True, kw_only=True):
    period: Annotated[
        str | None, describe_field("Such as `all`, `week` or `2026-W34`. By default, the board's first.")
    ] = None


def _build_download_reply(content: bytes) -> Reply:
    return Reply(Raw(content), 200, replays.DOWNLOAD_HEADERS, DOWNLOAD)


class StandingReplayView(ApiView):
    @define_operation("get_replay", replies={200: DOWNLOAD})
    def get(self, board: BoardSnapshot, player: str, query: ReplayQuery) -> Reply:
        """Download the replay of the play that achieved a player's standing."""
        selection = select_ranking(board, query.period)
        if selection.merge:
            raise Invalid("period", "a standing in a merge has no single play. Specify one of its periods.")
        return _build_download_reply(replays.read_standing_replay(selection, check_id("player", player)))


class PlayReplayView(ApiView):
    @define_operation("get_play_replay", ReadKey, replies={200: DOWNLOAD})
    def get(self, board: BoardSnapshot, play_id: str) -> Reply:
        """Download the replay of one play. That includes a play that waits for review."""
        return _build_download_reply(replays.read_play_replay(find_play(board, play_id).pk))


OPENAPI_TAGS = {"Replays": "The recordings of the top plays, and of those that wait for review."}

urlpatterns = [
    path("boards/<str:slug>/replays/<path:player>", StandingReplayView.as_view()),
    path("boards/<str:slug>/play-replays/<path:play_id>", PlayReplayView.as_view()),
]
