from rankings.models import Merge

ADD = "rankings/season/add/"


def test_a_merge_is_created_changed_refreshed_and_deleted(manager, api, work):
    board = api.create_board()
    board.record_play("ana", 10, at="2024-01-02T00:00:00Z")
    board.record_play("ana", 1, at="2024-01-09T00:00:00Z")
    add = f"rankings/merge/add/?board={board.slug}"
    assert "above 0" in manager.get_form_errors(add, slug="form", weights="1 -1")["weights"]
    assert "weights" in manager.get_form_errors(add, slug="form", weights="1 0,5")
    assert "Computing" in manager.run_action(add, slug="form", weights="1, 0.5", until="2024-W02")
    work()
    path = f"rankings/merge/{Merge.objects.get().pk}"
    assert f"Ready Computed {Merge.objects.get().computed_at:%Y-%m-%d %H:%M}" in manager.read_page(f"{path}/change/")
    assert board.list_rows(period="merge:form") == [(1, "ana", 6)]
    assert manager.get(f"{path}/refresh/").status_code == 405
    manager.post(f"{path}/refresh/")
    assert "Computing" in manager.read_page("rankings/merge/")
    manager.run_action(f"{path}/change/", weights="1 2")
    work()
    assert board.list_rows(period="merge:form") == [(1, "ana", 21)]
    manager.run_action(f"{path}/delete/")
    assert board.get("/merges")["merges"] == []


def test_a_failed_merge_displays_its_error(manager, api, work):
    board = api.create_board()
    board.record_play("ana", 2**53 - 1)
    manager.run_action(f"rankings/merge/add/?board={board.slug}", slug="huge", weights="1000")
    work()
    error = Merge.objects.get().error
    assert error
    assert error in manager.read_page("rankings/merge/")
    assert error in manager.read_page("")
