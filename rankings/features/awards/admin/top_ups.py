"""The form that finalizes a period, with the choice of `top_ups` and a preview of what each choice pays."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from django import forms
from django.http import HttpRequest

from rankings.features.awards.finalization import finalize_period
from rankings.features.awards.top_ups import Account, TopUpsRequired
from rankings.models import AwardList
from rankings.rules.problems import Invalid, Problem
from rankings.rules.top_ups import TopUpMode, compute_top_up
from rankings.web.admin.display import Table, format_count
from rankings.web.admin.forms import Form
from rankings.web.admin.rows import format_reward_input

PREVIEW_ROW_COUNT = 20
MODE_LABELS: dict[TopUpMode, str] = {
    "difference": "Pay the difference",
    "full": "Pay the full reward",
    "none": "Pay nothing more",
}


class FinalizationForm(Form):
    current_tiers = forms.BooleanField(
        required=False,
        label="Use the tiers as they are now",
        help_text="Otherwise a list that is already frozen keeps the tiers that it was frozen with.",
    )
    top_ups = forms.ChoiceField(
        choices=[("", "Show a preview if any are needed"), *MODE_LABELS.items()],
        required=False,
        label="Top-ups",
        widget=forms.RadioSelect,
        help_text="For awards that have been claimed, and now get a better tier.",
    )

    def __init__(self, request: HttpRequest, initial: dict[str, Any] | None = None) -> None:
        super().__init__(request, initial)
        self.preview: list[Table] = []  # filled when finalization requires `top_ups`

    def finalize_period(self, slug: str, period: str) -> tuple[AwardList, bool]:
        actor, values = f"admin {self.request.user.get_username()}", self.cleaned_data
        return finalize_period(
            slug, period, actor, current_tiers=values["current_tiers"], top_ups=values["top_ups"] or None
        )

    def add_problem(self, problem: Problem) -> None:
        if not isinstance(problem, TopUpsRequired):
            super().add_problem(problem)
            return
        self.preview[:] = [build_preview(problem.accounts)]
        self.add_error("top_ups", f"Choose what to pay for {format_count(len(problem.accounts), 'claimed award')}.")


def build_preview(accounts: Sequence[Account]) -> Table:
    """Builds one row for each distinct pair of claimed rewards and new tier, the most frequent first."""
    counts = Counter(map(_describe_account, accounts))
    rows = [(f"{award_count:,}", *cells) for cells, award_count in counts.most_common(PREVIEW_ROW_COUNT)]
    title = "What each choice pays for one award"
    if len(counts) > len(rows):
        title += f" ({len(rows)} of {len(counts):,} cases)"
    return Table(title, ["Awards", "Already claimed", "New tier", *MODE_LABELS.values()], rows)


def _describe_account(account: Account) -> tuple[str, ...]:
    claimed = ", ".join(f"{payment.tier} {format_reward_input(payment.reward)}".strip() for payment in account.payments)
    return claimed, account.tier.name, *(_describe_top_up(account, mode) for mode in MODE_LABELS)


def _describe_top_up(account: Account, mode: TopUpMode) -> str:
    try:
        top_up = compute_top_up(mode, account.award_id, account.tier, account.payments)
    except Invalid:
        return "Not possible: these rewards cannot be subtracted"
    return (format_reward_input(top_up.reward) or "No reward") if top_up else "No top-up"
