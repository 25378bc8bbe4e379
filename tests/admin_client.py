import re
from html import unescape
from html.parser import HTMLParser

import pytest
from django.contrib.auth.models import Group, User
from django.test import Client

from players.models import Player
from rankings.auth import keys
from rankings.features.scorekeeper.links import create_link
from rankings.features.webhooks import service as webhooks_service
from rankings.models import BlockedWord, Board, Import, Play, Webhook
from rankings.web.admin.base import BaseAdmin
from rankings.web.admin.default_admin import DefaultModelAdmin
from rankings.web.admin.display import build_admin_url
from rankings.web.admin.site import site

# The entry form's value when the user confirms that the player is new.
NEW_PLAYER = {"player-choice": "new"}


class FormValues(HTMLParser):
    """Parses the values that a browser would submit for the page's unedited form."""

    def __init__(self, html):
        super().__init__()
        self.values, self.select, self.multiple, self.textarea = {}, None, False, None
        self.feed(re.split(r'id="(?:page-|[a-z]+_)form"|$', html, maxsplit=1)[1])

    def handle_starttag(self, tag, attributes):
        attribute_values = dict(attributes)
        if tag == "option" and self.select and self.multiple:
            self.values[self.select] += [attribute_values["value"]] if "selected" in attribute_values else []
        elif tag == "option" and self.select:
            if "selected" in attribute_values or self.values[self.select][-1] is None:
                self.values[self.select][-1] = attribute_values["value"]
        elif tag in ("input", "select", "textarea"):
            is_submitted = (
                "name" in attribute_values
                and "disabled" not in attribute_values
                and attribute_values.get("type") != "file"
            )
            self.select = attribute_values["name"] if is_submitted and tag == "select" else None
            self.textarea = attribute_values["name"] if is_submitted and tag == "textarea" else None
            self.multiple = "multiple" in attribute_values
            if self.select and self.multiple:
                self.values[self.select] = []
            elif is_submitted and attribute_values.get("type") not in ("checkbox", "radio"):
                self.values.setdefault(attribute_values["name"], []).append(
                    None if self.select else attribute_values.get("value", "")
                )
            elif is_submitted and "checked" in attribute_values:
                self.values.setdefault(attribute_values["name"], []).append(attribute_values.get("value", "on"))

    def handle_data(self, data):
        if self.textarea:
            self.values[self.textarea][-1] += data.removeprefix("\n")

    def handle_endtag(self, tag):
        self.textarea = None
        if tag == "select":
            if self.select and self.values[self.select] == [None]:
                del self.values[self.select]
            self.select = None


def extract_text(response):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", response.text.partition('tabindex="-1">')[2])).split())


def get_form(response):
    """Returns the form in the context of `response`, from a custom page or a Django one, or None."""
    context = getattr(response, "context_data", None) or {}
    return context["adminform"].form if "adminform" in context else context.get("form")


def get_play_path(play_id, name):
    return f"rankings/play/{Play.objects.get(play_id=play_id).pk}/{name}/"


def get_player_path(player, name):
    return build_admin_url(Player, name, player).removeprefix("/admin/")


def get_board_path(board, name="change"):
    return f"rankings/board/{board.snapshot.id}/{name}/"


class AdminClient:
    """A client that is logged in as `user`. Paths are relative to /admin/."""

    def __init__(self, user):
        self.user, self.client = user, Client(headers={"host": "localhost"})
        self.client.force_login(user, backend="django.contrib.auth.backends.ModelBackend")

    def get(self, path, **query):
        return self.client.get(f"/admin/{path}", query or None)

    def post(self, path, values=None, **options):
        return self.client.post(f"/admin/{path}", values or {}, **options)

    def read_page(self, path, **query):
        response = self.get(path, **query)
        assert response.status_code == 200
        return extract_text(response)

    def read_form(self, path):
        response = self.get(path)
        assert response.status_code == 200
        return FormValues(response.text).values

    def submit_form(self, path, extra_values=None, **values):
        """Submits the form at `path` with `extra_values` and `values` changed, and follows redirects."""
        response = self.post(path, self.read_form(path) | (extra_values or {}) | values, follow=True)
        assert response.status_code == 200
        return response

    def run_action(self, path, extra_values=None, **values):
        response = self.submit_form(path, extra_values, **values)
        assert "errornote" not in response.text, extract_text(response)
        return extract_text(response)

    def get_form_errors(self, path, extra_values=None, **values):
        """Returns the errors by field."""
        response = self.submit_form(path, extra_values, **values)
        assert not response.redirect_chain
        return {field: " ".join(errors) for field, errors in get_form(response).errors.items()}

    def download_file(self, path, **query):
        response = self.get(path, **query)
        assert response.status_code == 200
        assert response["Content-Disposition"].startswith("attachment")
        return response.getvalue().decode("utf-8-sig").splitlines()


@pytest.fixture
def staff_login(engine):
    """Returns a function that creates a staff user in `group`, and returns their AdminClient."""

    def log_in(group):
        user = User.objects.create_user(group, is_staff=True, is_superuser=group == "superuser")
        user.groups.set(Group.objects.filter(name=group))
        return AdminClient(user)

    return log_in


@pytest.fixture
def manager(staff_login):
    return staff_login("manager")


@pytest.fixture
def moderator(staff_login):
    return staff_login("moderator")


@pytest.fixture
def admin_urls(api):
    """Creates one row of each model, and returns the URL of every admin page, keyed by "MODEL PAGE"."""
    board = api.create_board()
    board.record_play("ana", 1, at="2024-01-02T00:00:00Z")
    api.create_season(board, "2024-01-01T00:00:00Z", "2024-02-01T00:00:00Z")
    board("POST", "/merges", {"slug": "form", "period": "week", "weights": [1]}).expect_status(201)
    for tier in ("Gold", "Jade"):
        board("PATCH", "", {"tiers": [{"name": tier, "top": 1}]}).expect_status(200)
        board("POST", "/awards/finalize", period="2024-W01", tiers="current").expect_status(200)
    api("PATCH", "/players/ana", {"name": "Ana"}).expect_status(200)
    keys.create_view_token(Board.objects.get(), "Lobby")
    create_link(Board.objects.get(), "Front desk")
    webhooks_service.send_test_event(Webhook.objects.create(url="https://hooks.invalid/hidden-token", active=False))
    Import.objects.create(board=Board.objects.get(), file_name="plays.csv")
    BlockedWord.objects.create(word="troll")
    pages = {}
    for admin in site._registry.values():
        if not isinstance(admin, BaseAdmin):
            continue
        model, name = admin.model, admin.opts.model_name
        pages[f"{name} changelist"] = build_admin_url(model)
        if hasattr(admin, "create_object") or isinstance(admin, DefaultModelAdmin):
            pages[f"{name} add"] = build_admin_url(model, "add")
        key = model.objects.latest("pk").pk
        pages |= {f"{name} {page}": build_admin_url(model, page, key) for page in ("change", "history", *admin.pages)}
    return pages
