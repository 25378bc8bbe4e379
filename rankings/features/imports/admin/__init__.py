"""Registers the admin pages of imports, and declares their contributions to the admin site."""

from collections.abc import Iterator

from rankings.features.imports.admin import imports
from rankings.models import Import
from rankings.web.admin.contributions import MAX_HOME_ROWS, Alert, HomeItem, MenuSection, ModelEntry
from rankings.web.admin.display import Tool, build_admin_url, format_object_link

__all__ = ["imports"]


def iter_interruption_alerts() -> Iterator[Alert]:
    for upload in Import.objects.interrupted().filter(board__slug__isnull=False)[:MAX_HOME_ROWS]:
        link = format_object_link(upload, f"The import of {upload} was interrupted.")
        yield Alert(link, "Its board's awards wait for it.")


MODEL_ENTRIES = [ModelEntry(Import, MenuSection.PLAYERS, 50, viewer="view", manager="add change")]
HOME_ALERTS = [HomeItem(80, "rankings.view_import", iter_interruption_alerts)]
HOME_TOOLS = [HomeItem(30, "rankings.add_import", lambda: Tool("Upload a file", build_admin_url(Import, "add")))]
