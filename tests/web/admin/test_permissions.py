import pytest
from django.contrib.auth.models import Group, Permission, User

from players.models import ApiKey, Player
from rankings.models import Play, Webhook
from rankings.web.admin.display import build_admin_url

VIEWER_MODELS = "board season merge awardlist player play standing import moderation blockedword"
VIEWER = {f"{model} {page}" for model in VIEWER_MODELS.split() for page in ("changelist", "change", "history")} | {
    *("board ranking", "board league", "board players", "board download_ranking", "board download_plays"),
    *("awardlist differences", "awardlist download", "awardlist download_differences", "scorekeeperlink entries"),
}
MODERATOR = VIEWER | {
    *("board enter", "board move_player", "play add", "play void", "play restore", "play correct"),
    *("player add", "player rename", "player hide", "player unhide", "player void", "player export"),
    *("blockedword add", "blockedword delete"),
}


@pytest.mark.parametrize("group", ["nobody", "viewer", "moderator", "manager"])
@pytest.mark.slow
def test_each_group_can_access_its_pages_and_no_others(staff_login, admin_urls, group):
    allowed = {"nobody": set(), "viewer": VIEWER, "moderator": MODERATOR, "manager": set(admin_urls)}[group]
    client = staff_login(group).client
    responses = {page: client.get(url) for page, url in admin_urls.items()}
    for response in responses.values():
        response.getvalue()
    assert {page for page, response in responses.items() if response.status_code != 403} == allowed
    assert {response.status_code for response in responses.values()} <= {200, 403, 405}
    if group != "manager":
        forbidden_urls = [url for page, url in admin_urls.items() if page not in allowed or page.endswith(" change")]
        assert {client.post(url, {"reason": "None"}).status_code for url in forbidden_urls} == {403}


def test_every_page_needs_a_login(client, admin_urls):
    assert all(
        client.get(url, headers={"host": "localhost"}).url.startswith("/admin/login/") for url in admin_urls.values()
    )


def test_a_superuser_cannot_edit_plays_or_standings_directly(staff_login, admin_urls):
    client = staff_login("superuser").client
    for model in ("play", "standing", "moderation", "player", "awardlist", "apikey"):
        assert client.post(admin_urls[f"{model} change"], {"score": 9}).status_code == 403
    assert client.post(admin_urls["play change"].replace("change", "delete"), {"post": "yes"}).status_code == 403
    client.post(build_admin_url(Player), {"action": "delete_selected", "_selected_action": "ana", "post": "yes"})
    assert Play.objects.get().score == 1 and Player.objects.exists()


def test_viewing_a_webhook_or_key_discloses_no_secret(staff_login, admin_urls):
    auditor = staff_login("auditor")
    auditor.user.user_permissions.set(Permission.objects.filter(codename__in=["view_webhook", "view_apikey"]))
    pages = "".join(auditor.client.get(admin_urls[f"webhook {page}"]).text for page in ("change", "changelist"))
    assert "hooks.invalid" in pages
    assert Webhook.objects.get().secret not in pages and "hidden-token" not in pages
    assert auditor.client.get(build_admin_url(Webhook, secret__startswith="whsec_")).status_code == 400
    assert auditor.client.get(build_admin_url(ApiKey, digest__startswith="a")).status_code == 400


def test_a_manager_adds_a_staff_user_who_can_log_in(manager, client):
    values = {"username": "kei", "password1": "long-enough-1", "password2": "long-enough-1"}
    manager.post("auth/user/add/", values | {"groups": Group.objects.get(name="viewer").pk})
    client.post("/admin/login/", {"username": "kei", "password": "long-enough-1"}, headers={"host": "localhost"})
    assert client.get("/admin/rankings/board/", headers={"host": "localhost"}).status_code == 200


def test_a_manager_cannot_escalate_privileges(manager, staff_login):
    root, privileged_user = staff_login("superuser").user, staff_login("keeper").user
    change_group = Permission.objects.get(codename="change_group")
    privileged_group = Group.objects.create(name="stronger")
    privileged_group.permissions.add(change_group)
    privileged_user.groups.add(privileged_group)
    own_path, group = f"auth/user/{manager.user.pk}/change/", Group.objects.get(name="manager").pk
    values = {"username": "manager", "groups": group, "is_superuser": "on", "user_permissions": change_group.pk}
    assert manager.post(own_path, values).status_code == 302
    assert manager.post(own_path, values | {"groups": [group, privileged_group.pk]}).status_code == 302
    other_path = f"auth/user/{staff_login('viewer').user.pk}/change/"
    assert "groups" in manager.get_form_errors(other_path, groups=privileged_group.pk)
    after = User.objects.get(pk=manager.user.pk)
    assert after.is_active and not after.is_superuser and not after.has_perm("auth.change_group")
    for user in (root, privileged_user):
        for page in ("change", "password", "delete"):
            assert manager.post(f"auth/user/{user.pk}/{page}/", {"post": "yes"}).status_code == 403
    assert manager.post(f"auth/group/{group}/change/", {"name": "manager"}).status_code == 403


def test_a_manager_cannot_leave_their_own_group(manager):
    manager.run_action(f"auth/user/{manager.user.pk}/change/", groups=[], is_active=[], first_name="Kei")
    assert manager.get("auth/user/").status_code == 200
    assert User.objects.get().first_name == "Kei"


def test_a_forbidden_page_explains_the_error(moderator):
    response = moderator.get("auth/user/")
    assert (
        response.status_code == 403 and "Your account may not do that" in response.text and "Banzuke" in response.text
    )
