"""Creating, changing and deleting merges, and requesting their computation."""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
from django.db.models import F, QuerySet

from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.sync import job_queue
from rankings.engine.write.board_transaction import open_board_transaction
from rankings.features.merges.result_updates import restart_merges, retire_results
from rankings.models import Board, Merge
from rankings.rules.board import convert_to_struct
from rankings.rules.merges import MergeSpec, check_merge_spec
from rankings.rules.problems import Conflict, Invalid, NotFound
from rankings.rules.shapes import describe_field
from rankings.rules.text import Slug

MAX_MERGES = 50


class MergeFields(MergeSpec, frozen=True, forbid_unknown_fields=True, kw_only=True):
    slug: Annotated[
        Slug,
        describe_field("Its id in URLs, which cannot be changed. 1 to 64 lower-case letters, digits, `-` and `_`."),
    ]


def get_merge_fields(merge: Merge) -> dict[str, Any]:
    """Returns the fields of `merge` in the form that `create_merge` accepts."""
    return {"slug": merge.slug, **merge.recipe_fields}


def create_merge(board: Board, fields: Mapping[str, Any]) -> Merge:
    slug, spec = _parse_fields(fields)
    with open_board_transaction(board.pk) as board_tx:
        _validate_spec(board_tx.board, spec)
        if f"merge:{slug}" in board_tx.board.merges:
            raise Conflict(f"'{slug}' is taken by another of the board's merges.", code="slug_taken", field="slug")
        if len(board_tx.board.merges) >= MAX_MERGES:
            raise Conflict(f"A board can have {MAX_MERGES} merges. Delete one first.", code="too_many_merges")
        merge = Merge.objects.create(board=board, slug=slug, recipe_fields=msgspec.to_builtins(spec))
        board_tx.bump_revision()
    job_queue.enqueue_on_commit("compute_merge", merge.pk)
    return merge


def change_merge(merge: Merge, changes: Mapping[str, Any]) -> Merge:
    with open_board_transaction(merge.board_id) as board_tx:
        merges = Merge.objects.filter(pk=merge.pk)
        if not (current := merges.first()):
            raise NotFound("The merge has been deleted.", code="no_such_merge")
        slug, spec = _parse_fields(get_merge_fields(current) | dict(changes))
        if slug != current.slug:
            raise Invalid("slug", "cannot be changed, since games and links rely on it.")
        _validate_spec(board_tx.board, spec)
        if spec != current.spec:
            merges.update(recipe_fields=msgspec.to_builtins(spec))
            restart_merges(merges)
            board_tx.bump_revision()
        return merges.get()


def delete_merge(merge: Merge) -> None:
    with open_board_transaction(merge.board_id) as board_tx:
        retire_results(merge)
        Merge.objects.filter(pk=merge.pk).delete()
        board_tx.bump_revision()


def request_merges(merges: QuerySet[Merge]) -> None:
    """Enqueues a full computation of `merges`, even if their parts are unchanged."""
    if merge_ids := list(merges.values_list("pk", flat=True)):
        Merge.objects.filter(pk__in=merge_ids).update(requests=F("requests") + 1)
    for merge_id in merge_ids:
        job_queue.enqueue_on_commit("compute_merge", merge_id)


def _validate_spec(board: BoardSnapshot, spec: MergeSpec) -> None:
    """Rejects a `spec` that is invalid under the board's latest rules or, during a rebuild, its served rules."""
    check_merge_spec(board.latest.rules, spec)
    check_merge_spec(board.rules, spec)


def _parse_fields(fields: Mapping[str, Any]) -> tuple[str, MergeSpec]:
    parsed = msgspec.structs.asdict(convert_to_struct(fields, MergeFields))
    return parsed.pop("slug"), MergeSpec(**parsed)
