"""Read-only admin pages for the standings that are aggregated from the log."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from rankings.models import Board, Standing
from rankings.rules.display import format_score
from rankings.rules.matches import ANONYMOUS
from rankings.rules.order import Order
from rankings.rules.scopes import MERGED, TEAMS
from rankings.rules.scores import to_number
from rankings.web.admin.base import ServiceModelAdmin
from rankings.web.admin.display import build_admin_url, format_link
from rankings.web.admin.site import site


@admin.register(Standing, site=site)
class StandingAdmin(ServiceModelAdmin):
    introduction = "Each player's plays in each period, aggregated into a result. To change one, moderate its plays."
    list_display = ("entrant", "board_link", "ranking_link", "score")
    search_fields = ("entrant",)
    search_help_text = "The whole id of a player or of a team."
    ordering = ("-pk",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Standing]:
        # An erased player's standings remain only so that their opponents' ratings can be recomputed.
        unerased = Standing.objects.exclude(entrant__regex=f"^{ANONYMOUS}$")
        return unerased.exclude(ranking__scope=MERGED.text).prefetch_related("board", "ranking")

    def get_search_results(self, request: HttpRequest, queryset: QuerySet, search_term: str) -> tuple[QuerySet, bool]:
        return queryset.filter(entrant=text) if (text := search_term.strip()) else queryset, False

    @admin.display(description="Ranking")
    def ranking_link(self, standing: Standing) -> str:
        ranking = standing.ranking
        if ranking.retired:
            return f"{ranking}, being deleted"
        query = {"period": ranking.period, "of" if ranking.scope == TEAMS.text else "segment": ranking.scope}
        return format_link(
            build_admin_url(Board, "ranking", standing.board_id, find=standing.entrant, **query), ranking
        )

    @admin.display(description="Score")
    def score(self, standing: Standing) -> str:
        if standing.ranking.retired or standing.sort_key is None:
            return "Not ranked"
        rules = standing.board.rules
        return format_score(rules, to_number(Order(rules).decode_score(bytes(standing.sort_key)), rules.decimals))

    def get_details(self, request: HttpRequest, standing: Standing) -> dict[str, Any]:
        facts = {
            "Board": self.board_link(standing),
            "Ranking": self.ranking_link(standing),
            "Score": self.score(standing),
        }
        return {"facts": facts}
