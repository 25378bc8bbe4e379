"""The home page: component health, and the alerts, tables and tools that features contribute."""

from typing import Any

from django.http import HttpRequest

from rankings.web.admin.contributions import list_contributions
from rankings.web.admin.health import check_health


def build_home_context(request: HttpRequest) -> dict[str, Any]:
    def build_items(attribute: str) -> list[Any]:
        return [item.build() for item in list_contributions(attribute) if request.user.has_perm(item.permission)]

    statuses, warnings = check_health() if request.user.has_perm("rankings.view_board") else ([], [])
    return {
        "health": statuses,
        "warnings": warnings,
        "alerts": [alert for alerts in build_items("HOME_ALERTS") for alert in alerts],
        "tables": build_items("HOME_TABLES"),
        "tools": build_items("HOME_TOOLS"),
    }
