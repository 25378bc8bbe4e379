"""Compiles the translations without gettext, and adds the templates and the JavaScript client to the wheel."""

from pathlib import Path
from typing import Any

import polib
from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BuildHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        for catalogue in Path(self.root).glob("*/locale/*/LC_MESSAGES/*.po"):
            polib.pofile(str(catalogue)).save_as_mofile(str(catalogue.with_suffix(".mo")))
        if version != "editable":
            build_data["force_include"]["templates"] = "leaderboard_site/templates"
            build_data["force_include"]["clients/javascript/src"] = "leaderboard_site/clients/javascript/src"
