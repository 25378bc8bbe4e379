from django.core.files.uploadedfile import SimpleUploadedFile

from rankings.features.imports.admin.form import OptionsForm
from rankings.features.imports.options import ImportOptions
from rankings.models import Import
from tests.admin_client import extract_text


def upload_file(manager, board, content):
    response = manager.submit_form(
        f"rankings/import/add/?board={board.slug}", file=SimpleUploadedFile("a.csv", content)
    )
    return f"rankings/import/{Import.objects.latest('pk').pk}/preview/", extract_text(response)


def test_every_option_has_a_field():
    assert set(ImportOptions.__struct_fields__) - OptionsForm.base_fields.keys() == {"columns"}


def test_preview_shows_names_in_the_selected_encoding(manager, api):
    path, preview = upload_file(manager, api.create_board(), "player,score\nŁukasz,1\n".encode("cp1250"))
    assert "“Encoding”" in preview and "--" not in preview
    assert "Łukasz" in manager.run_action(path, encoding="cp1250")


def test_match_options_are_applied(manager, api):
    content = (
        b"Tag,Zeit,Table,player1,player2,player3,player4,score1,score2\n"
        b"2026-03-01,18:30,1,ana,ben,cy,di,10,7\n2026-03-01,19:00,2,eve,fay,gus,hal,1,2\n"
    )
    path, preview = upload_file(manager, api.create_board(operator="rating"), content)
    assert "“Player1 partner columns”" in preview and "--" not in preview
    fields = {"column.player2": "=player3", "partners.player1": ["player2"], "partners.player2": ["player4"]}
    fields |= {"column.played_at": "=Tag", "time_of_day": "Zeit", "where": "Table=1", "reverse": "reverse"}
    preview = manager.run_action(path, fields)
    assert "18:30" in preview and "1 added" in preview and "where Table=1, in reverse" in preview
