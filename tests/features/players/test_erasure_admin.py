from players.models import Player
from rankings.models import GuestMention, Moderation
from tests.admin_client import FormValues, extract_text
from tests.features.players.test_erasure_scan import find_tables_containing, make_match

ERASE_PAGE = "players/player/u1/delete/"


def hide_player(api, player, reason):
    api("PATCH", f"/players/{player}", {"hidden": True, "reason": reason}).expect_status(200)
    return Moderation.objects.latest("pk")


def test_the_confirmation_lists_each_text_and_changes_nothing(manager, api):
    match = make_match("speed-v-ben", "u1", "ben", names={"u1": "Speed"}, metadata={"note": "Speed was late"})
    api.create_board(operator="rating")("POST", "/matches", match).expect_status(201)
    record = hide_player(api, "cheat", "Confirmed speed hack")
    hide_player(api, "other", "Confirmed speedrun")
    page = manager.read_page(ERASE_PAGE)
    for expected in ("Confirmed speed hack Confirmed … hack", "speed-v-ben erased-", "… was late"):
        assert expected in page
    assert "speedrun" not in page
    assert Moderation.objects.get(pk=record.pk).reason == "Confirmed speed hack"
    manager.run_action(ERASE_PAGE, reason="Requested")
    assert Moderation.objects.get(pk=record.pk).reason == "Confirmed … hack"


def test_a_text_that_the_confirmation_did_not_list_stops_the_erasure(manager, api):
    api.create_board().record_play("u1", 1, name="Speed")
    values = manager.read_form(ERASE_PAGE) | {"reason": "Requested"}
    hide_player(api, "cheat", "Confirmed speed hack")
    response = manager.post(ERASE_PAGE, values)
    assert "Check the list again" in extract_text(response) and "Confirmed speed hack" in extract_text(response)
    assert Player.objects.filter(pk="u1").exists()
    assert manager.post(ERASE_PAGE, FormValues(response.text).values).status_code == 302
    assert not Player.objects.filter(pk="u1").exists()


def test_only_a_manager_edits_a_reason_and_the_edit_is_recorded(manager, moderator, api):
    old_guest, new_guest = f"guest-{'a' * 20}", f"guest-{'b' * 20}"
    record = hide_player(api, "cheat", f"Reported by Marta and {old_guest}")
    path = f"rankings/moderation/{record.pk}/edit_reason/"
    assert moderator.get(path).status_code == 403
    manager.run_action(path, text=f"Reported by {new_guest}", reason="Removed a first name")
    assert list(Moderation.objects.order_by("pk").values_list("action", "reason")) == [
        ("hide", f"Reported by {new_guest}"),
        ("edit reason", "Removed a first name"),
    ]
    edit = Moderation.objects.latest("pk")
    assert (edit.actor, edit.before) == ("manager", {"record": record.pk})
    assert find_tables_containing("Marta") == []
    assert list(GuestMention.objects.values_list("player", flat=True)) == [new_guest]
