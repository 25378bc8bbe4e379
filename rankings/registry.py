"""The ordered list of features, and the lookup of what each one contributes.

A feature is a package in `rankings.features`. docs/architecture.md lists the modules that are looked up here.
"""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

# Hooks run in this order. Outside `api`, `admin`, `forms` and `pages`, a feature imports only those that precede it.
FEATURES = (
    "leaderboards",
    "plays",
    "access",
    "webhooks",
    "search",
    "merges",
    "history",
    "tokens",
    "moderation",
    "review",
    "leagues",
    "matches",
    "awards",
    "boards",
    "seasons",
    "exports",
    "players",
    "imports",
    "scorekeeper",
    "demo",
)


@cache
def import_feature_modules(module_name: str) -> tuple[ModuleType, ...]:
    """Imports `rankings.features.FEATURE.<module_name>` for each feature that has that module."""
    paths = (f"rankings.features.{feature}.{module_name}" for feature in FEATURES)
    return tuple(import_module(path) for path in paths if find_spec(path))


def collect_attributes(module_name: str, attribute: str) -> list[Any]:
    """Returns the value of `attribute` from each feature's `module_name` that defines it, in registry order."""
    return [getattr(module, attribute) for module in import_feature_modules(module_name) if hasattr(module, attribute)]


def collect_items(module_name: str, attribute: str) -> list[Any]:
    """Concatenates the sequences that `collect_attributes` returns."""
    return [item for items in collect_attributes(module_name, attribute) for item in items]
