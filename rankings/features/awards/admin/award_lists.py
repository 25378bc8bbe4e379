"""Admin pages that finalize award lists, display them with their claims, and compare revisions."""

from collections.abc import Iterator
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase

from players.models import Player
from rankings.engine import board_cache
from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.read.log import list_played_periods
from rankings.features.awards import lists
from rankings.features.awards.admin.top_ups import FinalizationForm
from rankings.features.awards.claims import count_claims
from rankings.features.awards.differences import DIFFERENCES_PER_PAGE, has_awards_from, list_differences
from rankings.features.awards.shapes import ShownAward, attach_claims, serialize_award
from rankings.features.exports import admin as exports_admin
from rankings.models import AwardList, ListState
from rankings.models.fields import pack_id
from rankings.rules import clock
from rankings.rules.board import Rules
from rankings.rules.display import format_score
from rankings.rules.problems import Invalid, NotFound
from rankings.rules.tiers import FOR_TEAMS
from rankings.web.admin.base import ServiceModelAdmin, define_page, get_requested_board, redirect_with_message
from rankings.web.admin.contributions import MAX_HOME_ROWS, Alert
from rankings.web.admin.display import (
    EMPTY_VALUE,
    Table,
    Tool,
    build_admin_url,
    format_badge,
    format_count,
    format_link,
    format_list,
    format_object_link,
    format_player_link,
    format_time,
    get_current_url,
)
from rankings.web.admin.lists import BoardFilter, Filter
from rankings.web.admin.periods import MAX_PERIOD_CHOICES, build_period_select
from rankings.web.admin.rows import format_reward_input
from rankings.web.admin.site import site

PAGE_SIZE = 100


class FinalizeForm(FinalizationForm):
    period = forms.CharField(help_text="Only one that has ended can be finalized.")
    field_order = ["period"]

    def __init__(self, request: HttpRequest, board: BoardSnapshot) -> None:
        super().__init__(request, {"period": request.GET.get("period")})
        ended_periods = (
            list_played_periods(board).filter(ends_at__lte=clock.get_time()).values_list("period", flat=True)
        )
        self.fields["period"].widget = build_period_select(
            board, ended_periods[:MAX_PERIOD_CHOICES], self.initial["period"]
        )


def format_list_status(award_list: AwardList) -> str:
    if award_list.state == ListState.WITHDRAWN:
        return format_badge("Withdrawn", "bad", "Its period ran again.")
    if award_list.state == ListState.REPLACED:
        return format_badge("Replaced", "plain")
    if award_list.needs_top_ups:
        return format_badge(
            "Stale", "waiting", "A claimed award has a better tier now. Finalize again to choose top-ups."
        )
    if award_list.stale:
        return format_badge("Stale", "waiting", "Finalizing again would change someone's tier.")
    return format_badge("Current", "good")


def _parse_start(request: HttpRequest) -> int:
    try:
        return forms.IntegerField(min_value=0, max_value=10**10).clean(request.GET.get("start", 0))
    except forms.ValidationError as error:
        raise Invalid("start", error.messages[0]) from None


def _get_previous_revision(award_list: AwardList) -> AwardList:
    if (
        previous := lists.get_list_revisions(award_list.board_id, award_list.period)
        .filter(revision__lt=award_list.revision or 0)
        .first()
    ):
        return previous
    raise NotFound("This is the first revision.")


def _describe_tier(award: ShownAward) -> str:
    return f"Top-up to {award.tier}" if award.top_up_of else award.tier


def _format_award(rules: Rules, award: ShownAward | None) -> str:
    if award is None:
        return "No award"
    reward = f" ({format_reward_input(award.reward)})" if award.reward is not None else ""
    return f"{_describe_tier(award)}{reward}, rank {award.rank:,} with {format_score(rules, award.score)}"


def _format_entrant(award: ShownAward, name: str = "") -> str:
    return award.player if award.audience == FOR_TEAMS else format_player_link(award.player, name)


def _format_ranking(award: ShownAward) -> str:
    if award.division:
        return f"League, {award.division}"
    return award.segment or award.audience.title()


def _format_claim(award: ShownAward, zone: str) -> str:
    if not award.claim:
        return EMPTY_VALUE
    claimed_tier = f"as {award.claim.tier}" if award.claim.tier not in (None, award.tier) else ""
    return format_badge(
        "Claimed",
        "good",
        format_list(filter(None, [claimed_tier, format_time(award.claim.at, zone), award.claim.id]), " · "),
    )


def _build_awards_table(request: HttpRequest, award_list: AwardList) -> Table:
    first_key, start, rules = pack_id(award_list.pk, 0), _parse_start(request), award_list.board.rules
    awards = list(
        lists.get_section_awards(lists.build_full_section(award_list)).filter(pk__gte=first_key + start)[
            : PAGE_SIZE + 1
        ]
    )
    serialized_awards = attach_claims([serialize_award(award_list, award) for award in awards[:PAGE_SIZE]])
    names = dict(Player.objects.filter(pk__in=[award.player for award in serialized_awards]).values_list("pk", "name"))
    rows = [
        (
            _format_ranking(award),
            f"{award.rank:,}",
            _format_entrant(award, names.get(award.player, "")),
            format_score(rules, award.score),
            _describe_tier(award),
            format_reward_input(award.reward) or EMPTY_VALUE,
            _format_claim(award, rules.timezone),
        )
        for award in serialized_awards
    ]
    links = [Tool("Previous", get_current_url(request, start=max(start - PAGE_SIZE, 0)))] if start else []
    links += [Tool("Next", get_current_url(request, start=award.pk - first_key)) for award in awards[PAGE_SIZE:]]
    headings = ["Ranking", "Rank", "Player", "Score", "Tier", "Reward", "Claim"]
    return Table("Awards", headings, rows, "Nobody was in a tier.", links)


def _format_audience_links(request: HttpRequest, award_list: AwardList) -> str:
    """Returns a link to the first award of each audience (a tier's `for`)."""
    sections = award_list.sections.filter(name__in={tier.audience for tier in award_list.tiers}).order_by("first_key")
    first_key = pack_id(award_list.pk, 0)
    return format_list(
        format_link(get_current_url(request, start=section.first_key - first_key), section.name) for section in sections
    )


class StaleFilter(Filter):
    title = parameter_name = "stale"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("yes", "Stale lists")]

    def queryset(self, request: HttpRequest, queryset: QuerySet) -> QuerySet:
        return queryset.filter(state=ListState.CURRENT, stale=True) if self.value() else queryset


@admin.register(AwardList, site=site)
class AwardListAdmin(ServiceModelAdmin):
    introduction = "When a period ends, those in its tiers are frozen in a list. Finalizing again makes a new revision."
    add_label = "Finalize a period"
    list_display = ("period", "board_link", "revision_number", "status", "award_count", "finalized", "finalized_by")
    list_filter = (StaleFilter, BoardFilter)
    ordering = ("-pk",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[AwardList]:
        return AwardList.objects.filter(revision__isnull=False, board__slug__isnull=False).select_related("board")

    @admin.display(description="Revision")
    def revision_number(self, award_list: AwardList) -> int | None:
        return award_list.revision

    @admin.display(description="Status")
    def status(self, award_list: AwardList) -> str:
        return format_list_status(award_list)

    @admin.display(description="Awards")
    def award_count(self, award_list: AwardList) -> str:
        return f"{award_list.total:,}"

    @admin.display(description="Finalized")
    def finalized(self, award_list: AwardList) -> str:
        return format_time(award_list.finalized_at, award_list.board.rules.timezone)

    def get_details(self, request: HttpRequest, award_list: AwardList) -> dict[str, Any]:
        revisions = lists.get_list_revisions(award_list.board_id, award_list.period).order_by("revision")
        facts = {
            "Board": self.board_link(award_list),
            "Status": format_list_status(award_list),
            "Finalized": format_list([self.finalized(award_list), award_list.finalized_by], " · "),
            "Awards": f"{lists.count_awards(lists.build_full_section(award_list)):,}, leaving out hidden players",
            "For": _format_audience_links(request, award_list),
            "Paid": f"{format_count(count_claims(award_list), 'claim')}, over all revisions",
            "Revisions": format_list(
                revision.revision if revision == award_list else format_object_link(revision, revision.revision)
                for revision in revisions
            ),
        }
        tools = self.list_tools(request, award_list)
        if self.has_add_permission(request) and award_list.state != ListState.WITHDRAWN:
            tools.append(
                Tool(
                    "Finalize again",
                    build_admin_url(AwardList, "add", board=award_list.board.slug, period=award_list.period),
                )
            )
        return {"facts": facts, "tables": [_build_awards_table(request, award_list)], "tools": tools}

    def create_object(self, request: HttpRequest) -> HttpResponseBase:
        if not (board := get_requested_board(request)):
            return self.run_board_selection_form(request, self.add_label)
        slug = board.slug or ""
        form = FinalizeForm(request, board_cache.get_by_slug(slug, max_age=0))

        def finalize_list() -> HttpResponse:
            award_list, is_new = form.finalize_period(slug, form.cleaned_data["period"])
            message = f"Nobody's tier would change, so revision {award_list.revision} stands."
            if is_new:
                self.log_addition(request, award_list, [{"added": {}}])
                message = f"Revision {award_list.revision} was frozen."
            return redirect_with_message(request, message, build_admin_url(AwardList, "change", award_list.pk))

        introduction = "Freezes the period's awards as its rankings stand now. Earlier revisions and claims are kept."
        title = f"{self.add_label} of {board}"
        context = {"introduction": introduction, "tables": form.preview, "submit": "Finalize"}
        return self.run_form(request, title, None, form, finalize_list, **context)

    @define_page("Differences", "rankings.view_awardlist", is_applicable=lambda award_list: award_list.revision > 1)
    def differences(self, request: HttpRequest, award_list: AwardList) -> HttpResponseBase:
        previous, start, rules = _get_previous_revision(award_list), _parse_start(request), award_list.board.rules
        page_differences, end = list_differences(previous, award_list, start), start + DIFFERENCES_PER_PAGE
        if page_differences[PAGE_SIZE:]:
            end = page_differences[PAGE_SIZE].position
        rows = [
            (
                _format_ranking(difference.award),
                _format_entrant(difference.award),
                _format_award(rules, difference.before),
                _format_award(rules, difference.after),
            )
            for difference in page_differences
            if difference.position < end
        ]
        has_more = has_awards_from(end, previous, award_list)
        table = Table(
            f"Places {start + 1:,} to {end:,}" if has_more or start else "Differences",
            ["Ranking", "Player", f"Revision {previous.revision}", f"Revision {award_list.revision}"],
            rows,
            "No differences.",
            [Tool("Next", get_current_url(request, start=end))] if has_more else [],
        )
        return self.render_page(
            request,
            f"What changed in revision {award_list.revision}",
            award_list,
            introduction="Those whose tier, reward or score changed. Those who only moved in rank are left out.",
            tables=[table],
            tools=[Tool("Download CSV", build_admin_url(AwardList, "download_differences", award_list.pk))],
        )

    @define_page("Download CSV", "rankings.view_awardlist")
    def download(self, request: HttpRequest, award_list: AwardList) -> HttpResponseBase:
        return exports_admin.download_awards(award_list)

    @define_page("", "rankings.view_awardlist")
    def download_differences(self, request: HttpRequest, award_list: AwardList) -> HttpResponseBase:
        return exports_admin.download_differences(_get_previous_revision(award_list), award_list)


def iter_stale_list_alerts() -> Iterator[Alert]:
    stale_lists = lists.get_current_lists().filter(stale=True).order_by("-ends_at")
    for award_list in stale_lists[:MAX_HOME_ROWS]:
        title = f"The awards of {award_list.board} for {award_list.period} are stale."
        yield Alert(format_object_link(award_list, title), "Finalizing again would change someone's tier.")
    if (omitted_count := stale_lists.count() - MAX_HOME_ROWS) > 0:
        title = f"And {format_count(omitted_count, 'more stale list')}."
        yield Alert(format_link(build_admin_url(AwardList, stale="yes"), title))
