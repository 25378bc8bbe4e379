"""Optimistic locking and idempotent POSTs, across all admin forms."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import Group, User
from django.db import connection
from django.forms import ModelForm
from django.urls import URLResolver
from django.utils import timezone

from players.models import ApiKey, Player
from rankings.features.boards import service as board_setup
from rankings.models import Board, Delivery, FormSubmission, Merge, Play, Season, Webhook
from rankings.web.admin import idempotency
from rankings.web.admin.display import build_admin_url
from rankings.web.admin.optimistic_locking import HASHES_FIELD, OptimisticLockMixin
from rankings.web.admin.site import site
from tests.admin_client import AdminClient, FormValues, extract_text, get_form


def get_admin_path(model, page, key=None):
    return build_admin_url(model, page, key).removeprefix("/admin/")


def iter_routes(patterns, prefix=""):
    for pattern in patterns:
        if isinstance(pattern, URLResolver):
            yield from iter_routes(pattern.url_patterns, prefix + str(pattern.pattern))
        else:
            yield prefix + str(pattern.pattern)


def test_every_admin_route_rejects_a_duplicate_post(staff_login, monkeypatch):
    root = staff_login("superuser")
    monkeypatch.setattr(idempotency, "_compute_digest", lambda request: "sent")
    FormSubmission.objects.create(digest="sent", finished=True)
    paths = {re.sub(r"<[^>]*>", "1", route) for route in iter_routes(site.get_urls()) if "(?P" not in route} - {
        "login/"
    }
    assert {"players/apikey/add/", "auth/user/1/password/", "rankings/season/1/end/"} <= paths
    for path in paths:
        response = root.post(path, {"csrfmiddlewaretoken": "any"})
        assert str(list(response.wsgi_request._messages)[-1]) == idempotency.DUPLICATE_MESSAGE, path
        root.client.cookies.pop("messages")


@pytest.mark.slow
def test_every_form_has_value_hashes_and_no_initially_edited_fields(staff_login, admin_urls):
    root, checked = staff_login("superuser"), set()
    django_urls = {"user change": build_admin_url(User, "change", staff_login("viewer").user.pk)}
    django_urls["group change"] = build_admin_url(Group, "change", Group.objects.create(name="own").pk)
    for page, url in (admin_urls | django_urls).items():
        response = root.client.get(url)
        response.getvalue()
        form = get_form(response)
        if form is None or not form.fields or (isinstance(form, ModelForm) and not form.instance.pk):
            continue
        values = FormValues(response.text).values
        assert isinstance(form, OptimisticLockMixin) and HASHES_FIELD in values and "csrfmiddlewaretoken" in values, (
            page
        )
        repeated = get_form(root.client.get(url))
        assert repeated.render_hashes_input() == form.render_hashes_input(), f"{page} would always seem changed"
        if page.endswith(" change"):
            form.data = root.post("nowhere/", values).wsgi_request.POST
            assert form.edited_fields == set(), page
        checked.add(page)
    assert {"board change", "season change", "merge change", "webhook change", "player rename", *django_urls} <= checked


def submit_stale_form(admin, path, make_concurrent_change, **edits):
    """Submits a form that was opened before `make_concurrent_change`, then resubmits it. Returns the conflict page's
    text.
    """
    values = admin.read_form(path)
    make_concurrent_change()
    conflict = admin.post(path, values | edits)
    assert conflict.status_code == 200
    assert admin.post(path, FormValues(conflict.text).values).status_code == 302
    return extract_text(conflict)


def test_a_stale_board_form_does_not_make_a_private_board_public(manager, api):
    board = api.create_board(public=True)
    changes = {"public": False, "tiers": [{"name": "Gold", "top": 1}], "periods": ["month", "all"]}
    path = get_admin_path(Board, "change", board.snapshot.id)
    conflict = submit_stale_form(manager, path, lambda: board("PATCH", "", changes).expect_status(200), name="New")
    assert "“Public” was changed while this form was open, and is now unticked." in conflict
    assert "Month, All time" in conflict and "Gold" in conflict
    stored = board.get("")
    assert (stored["name"], stored["public"], stored["periods"]) == ("New", False, ["month", "all"])
    assert [tier["name"] for tier in stored["tiers"]] == ["Gold"]


def test_a_change_made_while_the_form_is_being_saved_is_kept(manager, api, monkeypatch):
    board, change = api.create_board(public=True), board_setup.change_board
    monkeypatch.setattr(board_setup, "change_board", lambda row, edits: change(change(row, {"public": False}), edits))
    manager.run_action(get_admin_path(Board, "change", board.snapshot.id), name="New", default_period="week")
    stored = board.get("")
    assert (stored["name"], stored["public"], stored["periods"]) == ("New", False, ["week", "all"])


def test_a_stale_season_form_does_not_reopen_the_season(manager, api):
    api.create_season(api.create_board(), "2024-01-01T00:00:00Z", "2999-01-01T00:00:00Z")
    key = Season.objects.get().pk
    submit_stale_form(
        manager,
        get_admin_path(Season, "change", key),
        lambda: manager.run_action(get_admin_path(Season, "end", key)),
        name="New",
    )
    season = Season.objects.get()
    assert (season.name, season.get_status(timezone.now())) == ("New", "ended")


def test_stale_merge_webhook_and_user_forms_keep_concurrent_changes(manager, staff_login, admin_urls):
    merge, webhook, user = Merge.objects.get(), Webhook.objects.get(), staff_login("moderator").user
    path = get_admin_path(Merge, "change", merge.pk)
    submit_stale_form(manager, path, lambda: manager.run_action(path, weights="2 1"), aggregate="best")
    assert (Merge.objects.get().spec.weights, Merge.objects.get().spec.aggregate) == ((2, 1), "best")

    path = get_admin_path(Webhook, "change", webhook.pk)
    manager.run_action(path, active="on", events="period.ended")
    submit_stale_form(manager, path, lambda: manager.run_action(path, active=[]), events="season.started")
    assert Webhook.objects.values_list("active", "events").get() == (False, ["season.started"])

    path = get_admin_path(User, "change", user.pk)
    submit_stale_form(manager, path, lambda: manager.run_action(path, is_active=[], groups=[]), first_name="Kei")
    user.refresh_from_db()
    assert (user.first_name, user.is_active, user.groups.count()) == ("Kei", False, 0)


def test_conflicting_edits_of_one_field_are_resolved_by_resubmission(moderator, api):
    board = api.create_board()
    board.record_play("ana", 1, name="Ana")
    path = get_admin_path(Player, "rename", "ana")
    conflict = submit_stale_form(
        moderator, path, lambda: api("PATCH", "/players/ana", {"name": "Theirs"}), name="Mine", reason="Rude"
    )
    assert "is now “Theirs”. Sending the form again replaces that with yours." in conflict
    assert Player.objects.get().name == "Mine"

    path = get_admin_path(Play, "correct", Play.objects.get().pk)
    assert "is now “7”" in submit_stale_form(
        moderator, path, lambda: moderator.run_action(path, score=7, reason="A"), score=8, reason="B"
    )
    assert board.list_rows() == [(1, "ana", 8)]


def test_a_reloaded_key_form_makes_one_key_and_stores_no_secret(manager):
    values = manager.read_form("players/apikey/add/") | {"name": "Game"}
    secret = re.search(r'"copyable">(bz_[\w-]+)', manager.post("players/apikey/add/", values).text)[1]
    repeated = manager.post("players/apikey/add/", values, follow=True)
    assert idempotency.DUPLICATE_MESSAGE in repeated.text and secret not in repeated.text
    assert ApiKey.objects.count() == LogEntry.objects.count() == 1
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT * FROM {table}")
            assert secret not in str(cursor.fetchall())
    manager.post("players/apikey/add/", values | {"name": "Another"})
    manager.run_action("players/apikey/add/", name="Game")
    assert ApiKey.objects.count() == 3


def test_concurrent_duplicate_posts_run_once(manager):
    webhook = Webhook.objects.create(url="https://hooks.invalid/", events=["period.ended"])
    values = {
        "csrfmiddlewaretoken": manager.read_form(get_admin_path(Webhook, "change", webhook.pk))["csrfmiddlewaretoken"]
    }

    def post_form(browser):
        try:
            return browser.post(get_admin_path(Webhook, "test", webhook.pk), values).status_code
        finally:
            connection.close()

    with ThreadPoolExecutor() as pool:
        assert set(pool.map(post_form, [AdminClient(manager.user) for _ in range(4)])) == {302}
    assert Delivery.objects.count() == 1


def test_a_rejected_form_can_be_resubmitted(manager, api):
    taken, path = api.create_board(), "rankings/board/add/?preset=blank"
    values = manager.read_form(path) | {"name": "New", "slug": taken.slug}
    assert "is taken" in manager.post(path, values).text
    taken("DELETE").expect_status(204)
    manager.post(path, values)
    assert Board.objects.get().name == "New"


def test_a_post_that_raised_an_exception_is_not_run_again(manager, monkeypatch):
    def raise_error(*args, **kwargs):
        raise RuntimeError

    values = manager.read_form("players/apikey/add/") | {"name": "Game"}
    with monkeypatch.context() as patch, pytest.raises(RuntimeError):
        patch.setattr(site.get_model_admin(ApiKey), "create_secret", raise_error)
        manager.post("players/apikey/add/", values)
    FormSubmission.objects.update(sent_at=timezone.now() - idempotency.TIMEOUT)
    assert idempotency.UNFINISHED_MESSAGE in manager.post("players/apikey/add/", values, follow=True).text
    assert not ApiKey.objects.exists()


def test_expired_submissions_are_deleted(manager):
    FormSubmission.objects.create(digest="old", sent_at=timezone.now() - idempotency.RETENTION)
    manager.run_action("players/apikey/add/", name="Game")
    assert FormSubmission.objects.get().digest != "old"
