"""Template contexts for entries and tiers."""

from collections.abc import Callable, Sequence
from decimal import Decimal

from django.utils.translation import gettext as _
from django.utils.translation import pgettext

from rankings.engine.read.entries import Entry
from rankings.engine.read.goals import TierCutoff
from rankings.engine.read.selection import Selection
from rankings.rules.board import Rules
from rankings.rules.tiers import Tier
from rankings.web.pages import explanations, formats
from rankings.web.pages.serving import Context

TIER_COLOURS = 5


def build_rows(
    selection: Selection, entries: Sequence[Entry], build_link: Callable[[str], str], focus: str | None = None
) -> list[Context]:
    colours, rows = get_tier_colours(selection.tiers), []
    for entry, next_entry in zip(entries, [*entries[1:], None], strict=False):
        css_classes = {
            f"place-{entry.rank}": entry.rank <= 3,
            "top-ten": entry.rank <= 10,
            "border": next_entry is not None and next_entry.tier != entry.tier,
        }
        extras = [*(entry.tiebreaks or {}).values(), *([entry.attempts or 0] if selection.order.is_ratio else [])]
        rows.append(
            {
                "player": entry.player,
                "name": entry.name,
                "url": build_link(entry.player),
                "rank": f"{entry.rank:,}",
                "is_estimate": entry.rank_exact is False,
                "is_outside": entry.outside_top is True,
                "top_percent": f"{entry.top_percent:g}" if entry.top_percent else "",
                "score": formats.format_display_score(selection, entry.score),
                "tier": entry.tier or "",
                "colour": colours.get(entry.tier or "", ""),
                "record": _format_match_record(entry),
                "extras": [f"{extra:,}" for extra in extras],
                "classes": " ".join(css_class for css_class, applies in css_classes.items() if applies),
                "is_focus": entry.player == focus,
            }
        )
    return rows


def _format_match_record(entry: Entry) -> list[str]:
    """Lists the matches played, won, drawn and lost, for an entry that has them."""
    return [f"{count:,}" for count in (entry.played, entry.won, entry.drawn, entry.lost)] if entry.played else []


def build_columns(selection: Selection) -> Context:
    rules = selection.board.rules
    extras = [explanations.get_tiebreak_title(rules, name) for name in rules.tiebreak_names]
    return {
        "extra_columns": [*extras, _("Attempts")] if selection.order.is_ratio else extras,
        "score_column": _get_score_title(rules),
    }


def _get_score_title(rules: Rules) -> str:
    if rules.operator == "rating":
        return _("Rating")
    if rules.place_points:
        return pgettext("a score", "Points")
    return pgettext("a score", "Time") if rules.display == "duration" else _("Score")


def build_tier_rows(selection: Selection, cutoffs: Sequence[TierCutoff]) -> list[Context]:
    """Describes each of a ranking's tiers, with its border."""
    tier_rows = describe_tiers(selection, [cutoff.tier for cutoff in cutoffs])
    return [
        row
        | {
            "border": "" if border is None else formats.format_display_score(selection, border),
            "is_estimate": is_estimate,
        }
        for row, (_tier, border, is_estimate) in zip(tier_rows, cutoffs, strict=True)
    ]


def describe_tiers(selection: Selection, tiers: Sequence[Tier]) -> list[Context]:
    """Returns the name, colour, rule and reward of each of `tiers`."""
    colours = get_tier_colours(tiers)
    return [
        {
            "name": tier.name,
            "colour": colours[tier.name],
            "rule": _describe_tier_rule(selection, tier),
            "reward": formats.format_reward(tier.reward),
        }
        for tier in tiers
    ]


def _describe_tier_rule(selection: Selection, tier: Tier) -> str:
    if tier.min_score is not None:
        return _("%(score)s or better") % {"score": formats.format_display_score(selection, tier.min_score)}
    if tier.top_percent is not None:
        return _("Top %(percent)s%%") % {"percent": f"{Decimal(tier.top_percent).normalize():f}"}
    return _("Top %(count)s") % {"count": f"{tier.top:,}"}


def get_tier_colours(tiers: Sequence[Tier]) -> dict[str, str]:
    return {tier.name: f"tier-{min(number, TIER_COLOURS)}" for number, tier in enumerate(tiers, 1)}
