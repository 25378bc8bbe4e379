"""Registers the admin pages of keys, view tokens and staff users, and declares their contributions."""

from axes.models import AccessAttempt
from django.contrib.auth.models import Group, User

from players.models import ApiKey
from rankings.features.access.admin import keys, staff
from rankings.models import ViewToken
from rankings.web.admin.contributions import MenuSection, ModelEntry

__all__ = ["keys", "staff"]

MODEL_ENTRIES = [
    ModelEntry(ApiKey, MenuSection.CONNECTIONS, 20, manager="view add change"),
    ModelEntry(ViewToken, MenuSection.CONNECTIONS, 30, manager="view add change"),
    ModelEntry(User, MenuSection.STAFF, 10, manager="view add change delete"),
    ModelEntry(Group, MenuSection.STAFF, 20),
    ModelEntry(AccessAttempt, MenuSection.STAFF, 30, manager="view delete"),
]
