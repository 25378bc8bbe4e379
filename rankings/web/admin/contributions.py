"""What a feature adds to the admin site, as module attributes of its `admin` module or package.

    MODEL_ENTRIES   a ModelEntry for each model that it registers
    OBJECT_PAGES    an ObjectPage for each page that it adds to another feature's model
    HOME_ALERTS     HomeItems that build an iterable of Alert, for "Needs attention"
    HOME_TABLES     HomeItems that build a Table
    HOME_TOOLS      HomeItems that build a Tool

Each is displayed in ascending `position`, across all features. Positions are multiples of 10, to leave gaps.
"""

from collections.abc import Callable
from enum import StrEnum
from operator import attrgetter
from typing import Any, NamedTuple

from django.db.models import Model
from django.http.response import HttpResponseBase

from rankings.registry import collect_items

# The maximum number of rows in a home page table, and of alerts of one kind.
MAX_HOME_ROWS = 6


class MenuSection(StrEnum):
    COMPETITIONS = "Competitions"
    PLAYERS = "Players and plays"
    CONNECTIONS = "Connections"
    STAFF = "Colleagues"


class ModelEntry(NamedTuple):
    """A model's menu item, and the built-in groups' permissions on it.

    `viewer`, `moderator` and `manager` are space-separated actions, such as "add change". Each group also has the
    permissions of the groups before it.
    """

    model: type[Model]
    section: MenuSection
    position: int
    viewer: str = ""
    moderator: str = ""
    manager: str = ""


class ObjectPage(NamedTuple):
    """A page at OBJECT/<name>/ of `model`. `view(model_admin, request, row)` is decorated with `define_page`."""

    model: type[Model]
    name: str
    position: int
    view: Callable[..., HttpResponseBase]


class HomeItem(NamedTuple):
    """A part of the home page. `build` is called only for a user who has `permission`."""

    position: int
    permission: str
    build: Callable[[], Any]


class Alert(NamedTuple):
    link: str
    detail: str = ""


def list_contributions(attribute: str) -> list[Any]:
    """Returns the items of `attribute` from every feature's admin module, ordered by `position`."""
    return sorted(collect_items("admin", attribute), key=attrgetter("position"))
