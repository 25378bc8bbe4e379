from django.core.files.uploadedfile import SimpleUploadedFile

from rankings.models import Import, ImportState, Play
from tests.admin_client import FormValues, extract_text


def upload_file(manager, board, text, name="plays.csv"):
    """Returns the import's path, and the text of its preview."""
    preview = manager.submit_form(
        f"rankings/import/add/?board={board.slug}", file=SimpleUploadedFile(name, text.encode())
    )
    return f"rankings/import/{Import.objects.latest('pk').pk}", extract_text(preview)


def submit_import(manager, path, preview, **changes):
    """Submits the form on the `preview` page with `changes`."""
    values = FormValues(preview.text).values | changes | {"start": "Import"}
    return manager.post(f"{path}/preview/", values, follow=True)


def test_a_file_is_previewed_imported_and_undone(manager, api, work):
    board = api.create_board()
    path, preview = upload_file(manager, board, "Player;Score;Mood\n007;5;calm\nbo;7;glad\n")
    assert "2 rows Will be 2 added" in preview and "Ignored Mood" in preview and "2 007 — 5" in preview
    assert not Play.objects.exists()
    started = manager.submit_form(f"{path}/preview/", start="Import")
    assert "Checking 0%" in extract_text(started)
    work()
    number = Import.objects.get().pk
    assert f"Number {number} State Done" in manager.read_page(f"{path}/change/")
    assert f"plays.csv {number} " in manager.read_page("rankings/import/")
    assert board.list_rows() == [(1, "bo", 7), (2, "007", 5)]
    manager.run_action(f"{path}/undo/", reason="The wrong board")
    work()
    assert "Undone" in manager.read_page("rankings/import/")
    assert board.list_rows() == []


def test_the_form_resolves_what_a_file_leaves_ambiguous(manager, api, work):
    board = api.create_board()
    path, preview = upload_file(manager, board, "Driver,score,played_at\nana,5,03/04/2024\n")
    assert "“Player column”" in preview and "--" not in preview
    assert '<option value="=Driver">Driver</option>' in manager.get(f"{path}/preview/").text
    columns = {"column.player": "=Driver"}
    assert "“Date order: Day, month, year”" in manager.get_form_errors(f"{path}/preview/", columns)["date_order"]
    preview = manager.submit_form(f"{path}/preview/", columns, date_order="dmy")
    assert "2024-04-03" in extract_text(preview)
    assert "uses the previewed options" in extract_text(submit_import(manager, path, preview, date_order="mdy"))
    work()
    assert board.list_rows(period="2024-W14") == [(1, "ana", 5)]


def test_columns_are_ignored_numbered_and_taken_as_rounds(manager, api, work):
    board = api.create_board()
    path, preview = upload_file(manager, board, "ID,Player,Score\n501,ada,10\n501,ada,12\n")
    assert "“Play id column” set to “None”" in preview
    assert "2 added" in manager.run_action(f"{path}/preview/", {"column.id": "="})
    path, _ = upload_file(manager, board, "ada,1,2\nbo,4,-\n")
    assert "The columns are 1, 2, 3" in str(manager.get_form_errors(f"{path}/preview/", no_header="on"))
    preview = manager.submit_form(f"{path}/preview/", {"column.player": "=1"}, no_header="on", rounds=["2", "3"])
    assert "uses the previewed options" not in extract_text(submit_import(manager, path, preview))
    work()
    assert board.list_rows() == [(1, "bo", 4), (2, "ada", 3)]


def test_an_error_beyond_the_preview_changes_nothing(manager, api, work, monkeypatch):
    monkeypatch.setattr("rankings.features.imports.uploads.PREVIEW_ROWS", 2000)
    path, preview = upload_file(manager, api.create_board(), "player,score\n" + "ana,1\n" * 2100 + "bo,many\n")
    assert "The first 2,000 rows" in preview
    manager.run_action(f"{path}/preview/", start="Import")
    work()
    assert "Row 2102, column score" in manager.read_page(f"{path}/change/")
    assert not Play.objects.exists()
    manager.post(f"{path}/discard/")
    assert not Import.objects.exists()


def test_an_interrupted_import_is_on_the_home_page_until_it_is_undone_or_kept(manager, api):
    stopped = Import.objects.create(
        board_id=api.create_board().snapshot.id, file_name="a.csv", state=ImportState.INTERRUPTED
    )
    assert "a.csv was interrupted" in manager.read_page("")
    manager.run_action(f"rankings/import/{stopped.pk}/keep/", reason="Enough")
    assert "a.csv was interrupted" not in manager.read_page("")


def test_rankings_and_plays_are_downloaded(staff_login, api):
    viewer, board = staff_login("viewer"), api.create_board(segments=["country"])
    board.record_play("ana", 5, at="2024-01-02T00:00:00Z", segments={"country": "日本"}, id="one")
    board.record_play("bo", 7)
    path = f"rankings/board/{board.snapshot.id}"
    ranking = viewer.download_file(f"{path}/download_ranking/", period="2024-W01", segment="country:日本")
    assert [line.split(",")[:4] for line in ranking] == [["rank", "player", "name", "score"], ["1", "ana", "ana", "5"]]
    assert viewer.download_file(f"{path}/download_plays/")[1].startswith("one,ana,")
    refused = viewer.get(f"{path}/download_ranking/", period="soon")
    assert refused.status_code == 400 and "names no period" in extract_text(refused)
