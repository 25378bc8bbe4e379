"""The migration indexes records that version 0.2.0 stored."""

from importlib import import_module

from django.apps import apps

from rankings.models import FormerPlayer, GuestMention
from tests.features.players.test_erasure_scan import find_tables_containing, make_match, make_sides
from tests.features.players.test_guest_erasure import create_guest, erase_guest


def test_a_guest_is_erased_from_records_that_predate_the_indexes(api):
    api.create_board(public=True, client_plays={})
    board, guest = api.create_board(operator="rating"), create_guest(api)
    player = guest["player"]
    board("POST", "/matches", make_match(f"ana-v-{player}", "ana", player)).expect_status(201)
    correction = {"sides": make_sides("ana", "ben"), "reason": f"Not {player.upper()}"}
    board("PATCH", f"/matches/ana-v-{player}", correction).expect_status(200)
    FormerPlayer.objects.all().delete()
    GuestMention.objects.all().delete()
    migration = import_module("rankings.migrations.0015_format_3_data")
    migration.index_former_players(apps, None)
    migration.index_guest_mentions(apps, None)
    erase_guest(api, guest)
    assert find_tables_containing(player) == []
