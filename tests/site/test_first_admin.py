from datetime import timedelta

import pytest
import time_machine
from django.contrib.auth.models import User

from leaderboard_site.first_admin import issue_link

pytestmark = pytest.mark.django_db

FORM = {"username": "ana", "password1": "a long walk home", "password2": "a long walk home"}


def test_the_link_creates_an_admin_and_logs_them_in(client):
    reply = client.post(issue_link(), FORM, follow=True)
    assert reply.redirect_chain == [("/admin/", 302)]
    assert User.objects.get().is_superuser
    assert issue_link() is None


def test_using_one_link_permanently_invalidates_all_links(client):
    links = [issue_link(), issue_link()]
    client.post(links[0], FORM)
    User.objects.get().delete()
    assert [client.post(link, FORM).status_code for link in links] == [404, 404]


def test_a_weak_password_is_rejected_and_the_link_still_works(client):
    link = issue_link()
    assert "too short" in client.post(link, FORM | {"password1": "abc", "password2": "abc"}).text
    assert client.post(link, FORM).status_code == 302


def test_an_invalid_expired_or_superseded_link_creates_no_user(client):
    link = issue_link()
    assert client.post("/setup/", FORM).status_code == 404
    assert client.post(f"{link}x", FORM).status_code == 404
    with time_machine.travel(timedelta(hours=25)):
        assert client.post(link, FORM).status_code == 404
    User.objects.create_superuser("bo")
    assert client.post(link, FORM).status_code == 404
    assert not User.objects.filter(username="ana").exists()


def test_a_cookie_with_nul_causes_no_server_error(client):
    assert client.get("/admin/", headers={"Cookie": 'sessionid="aaaaaaaaaaaa\\000"'}).status_code in (302, 400)
