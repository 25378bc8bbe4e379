from players.models import Player


def test_rows_with_exact_text_can_be_created_in_bulk(engine):
    Player.objects.bulk_create([Player(id="a"), Player(id="B")])
    assert list(Player.objects.order_by("pk").values_list("pk", flat=True)) == ["B", "a"]
