"""Streaming CSV downloads for the admin."""

import csv
import io
from collections.abc import Iterator

from django.http import HttpRequest, StreamingHttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from rankings.engine import board_cache
from rankings.engine.board_cache import BoardSnapshot
from rankings.features.awards.differences import iter_differences
from rankings.features.awards.shapes import ShownAward
from rankings.features.exports import service
from rankings.features.leaderboards.admin.ranking import get_requested_selection
from rankings.models import AwardList, Board
from rankings.rules.spreadsheet_text import escape_cell
from rankings.web.admin.base import BaseAdmin, define_page
from rankings.web.admin.contributions import ObjectPage
from rankings.web.admin.rows import format_reward_input


def _build_csv_response(chunks: Iterator[bytes], *name_parts: object) -> StreamingHttpResponse:
    name = slugify(" ".join(map(str, name_parts)).replace(":", " "), allow_unicode=True)
    headers = {"Content-Disposition": content_disposition_header(True, f"{name}.csv")}
    return StreamingHttpResponse(chunks, content_type="text/csv; charset=utf-8", headers=headers)


@define_page("Download plays", "rankings.view_play")
def download_plays(model_admin: BaseAdmin, request: HttpRequest, board: Board) -> StreamingHttpResponse:
    return _build_csv_response(board_cache.run_with_board(board.slug or "", service.export_plays), board.slug, "plays")


@define_page("", "rankings.view_standing")
def download_ranking(model_admin: BaseAdmin, request: HttpRequest, board: Board) -> StreamingHttpResponse:
    def export_selection(snapshot: BoardSnapshot) -> StreamingHttpResponse:
        selection = get_requested_selection(request, snapshot)
        return _build_csv_response(
            service.export_ranking(selection), board.slug, selection.period.name, selection.ranking.scope.text
        )

    return board_cache.run_with_board(board.slug or "", export_selection, max_age=0)


def download_awards(award_list: AwardList) -> StreamingHttpResponse:
    return _build_csv_response(
        service.export_award_list(award_list), award_list.board.slug, award_list.period, "awards", award_list.revision
    )


def download_differences(old: AwardList, new: AwardList) -> StreamingHttpResponse:
    def iter_lines() -> Iterator[bytes]:
        columns = [f"{side}_{name}" for side in ("old", "new") for name in ("rank", "score", "tier", "reward")]
        yield _format_csv_line(["player", *columns, "for", "segment", "id"]).encode("utf-8-sig")
        for difference in iter_differences(old, new):
            award, sides = difference.award, _list_award_cells(difference.before) + _list_award_cells(difference.after)
            yield _format_csv_line(
                [escape_cell(award.player), *sides, award.audience, award.segment or "", award.id]
            ).encode()

    return _build_csv_response(iter_lines(), new.board.slug, new.period, "differences", old.revision, new.revision)


def _list_award_cells(award: ShownAward | None) -> list[object]:
    return (
        [award.rank, award.score, escape_cell(award.tier), escape_cell(format_reward_input(award.reward))]
        if award
        else [""] * 4
    )


def _format_csv_line(cells: list[object]) -> str:
    text = io.StringIO()
    csv.writer(text).writerow(cells)
    return text.getvalue()


OBJECT_PAGES = [
    ObjectPage(Board, "download_plays", 60, download_plays),
    ObjectPage(Board, "download_ranking", 70, download_ranking),
]
