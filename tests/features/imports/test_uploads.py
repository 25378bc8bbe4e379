import io

import pytest
import time_machine
from django.utils import timezone

from rankings.audit import Moderator
from rankings.features.imports import importing
from rankings.features.imports.jobs import UPLOAD_RETENTION, run_import
from rankings.features.imports.options import ImportOptions
from rankings.features.imports.undoing import request_undo
from rankings.features.imports.uploads import discard_upload, preview_upload, start_upload, store_upload
from rankings.models import Import, UploadChunk
from rankings.rules.problems import Conflict

pytestmark = pytest.mark.usefixtures("small_batches")

FIVE = "player,score,note\n" + "a,1,x\n" * 5


@pytest.fixture
def board(api, monkeypatch):
    monkeypatch.setattr("rankings.features.imports.uploads.CHUNK_BYTES", 16)
    return api.create_board()


def create_upload(board, content):
    return store_upload(board.snapshot, "plays.csv", io.BytesIO(content.encode()), "admin")


def test_an_upload_is_previewed_imported_deleted_and_undone(board, work):
    upload = create_upload(board, FIVE)
    preview = preview_upload(upload, ImportOptions())
    assert (preview.counts, preview.is_complete, preview.ignored, preview.plays[0].play.player) == (
        "5 added",
        True,
        ["note"],
        "a",
    )
    start_upload(upload, ImportOptions())
    with pytest.raises(Conflict):
        start_upload(upload, ImportOptions())
    work()
    upload.refresh_from_db()
    assert (upload.state, upload.percent, upload.added, board.list_rows()) == ("done", 100, 5, [(1, "a", 5)])
    assert not UploadChunk.objects.exists()
    request_undo(upload, Moderator("admin"))
    work()
    assert (Import.objects.get().state, board.list_rows()) == ("undone", [])


def test_a_rejected_upload_waits_for_other_options(board, work):
    upload = create_upload(board, 'player,score\na,"1,234"\n')
    start_upload(upload, ImportOptions())
    work()
    assert "--decimal" in Import.objects.get(state="uploaded").error
    start_upload(upload, ImportOptions(decimal="point"))
    work()
    assert (Import.objects.get().error, board.list_rows()) == ("", [(1, "a", 1234)])


def test_an_abandoned_or_discarded_upload_is_deleted(board, work):
    create_upload(board, FIVE)
    discard_upload(create_upload(board, FIVE))
    work()
    assert Import.objects.count() == 1
    with time_machine.travel(timezone.now() + 2 * UPLOAD_RETENTION):
        work()
    assert not Import.objects.exists() and not UploadChunk.objects.exists()


def test_a_worker_resumes_the_import_of_a_crashed_worker(board, work, monkeypatch):
    def record_then_crash(*arguments, record_rows=importing.record_rows, **options):
        record_rows(*arguments, **options)
        raise SystemExit

    upload = create_upload(board, FIVE)
    start_upload(upload, ImportOptions())
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(importing, "record_rows", record_then_crash)
        run_import(upload.pk)
    assert board.list_rows() == [(1, "a", 2)]
    work()
    assert (Import.objects.get(state="done").added, board.list_rows()) == (5, [(1, "a", 5)])


def test_an_upload_rejected_part_way_keeps_no_file(board, work, monkeypatch):
    def record_then_conflict(*arguments, record_rows=importing.record_rows, **options):
        sent = record_rows(*arguments, **options)
        board.record_play("b", 1, id="3")
        return sent

    monkeypatch.setattr(importing, "record_rows", record_then_conflict)
    start_upload(create_upload(board, "id,player,score\n1,a,1\n2,a,1\n3,a,1\n"), ImportOptions())
    work()
    assert "Row 4" in Import.objects.interrupted().get().error
    assert not UploadChunk.objects.exists()


def test_an_upload_finishes_an_interrupted_command_as_one_import(board, load, work):
    with pytest.raises(ZeroDivisionError):
        load(board, FIVE, progress=lambda step, *_: step == "adding" and 1 / 0)
    upload = create_upload(board, FIVE)
    start_upload(upload, ImportOptions())
    work()
    assert list(Import.objects.values_list("pk", "state", "added")) == [(upload.pk, "done", 5)]


def test_a_waiting_upload_neither_shows_nor_brings_back_an_erased_player(api, board, work):
    api.create_board().record_play("ana", 1)
    upload = create_upload(board, "player,score\nana,5\nbo,2\nAna,1\n")
    api("DELETE", "/players/ana").expect_status(204)
    preview = preview_upload(upload, ImportOptions())
    assert preview.counts == "2 added, 1 kept out" and "'ana'" not in str(preview)
    start_upload(upload, ImportOptions())
    work()
    assert board.list_rows() == [(1, "bo", 2), (2, "Ana", 1)]


def test_undoing_a_repeated_upload_says_that_its_plays_still_count(board, load, work):
    first, repeat = load(board, FIVE).record, create_upload(board, FIVE)
    start_upload(repeat, ImportOptions())
    work()
    request_undo(repeat, Moderator("admin"))
    work()
    assert (Import.objects.get(pk=repeat.pk).still_held, board.list_rows()) == (5, [(1, "a", 5)])
    request_undo(first, Moderator("admin"))
    work()
    assert (Import.objects.get(pk=first.pk).still_held, board.list_rows()) == (0, [])


def test_a_replacement_extends_past_a_repeated_upload(board, load, work):
    load(board, "player,score\na,900\n")
    start_upload(create_upload(board, "player,score\na,900\n"), ImportOptions())
    work()
    load(board, "player,score\na,9\n", earlier="replace")
    assert board.list_rows() == [(1, "a", 9)]
