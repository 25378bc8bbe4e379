"""Translated descriptions of a board's rules, for players."""

from django.utils.translation import gettext as _

from rankings.rules.board import Rules
from rankings.rules.display import format_score

# A longer list of `place_points` is truncated.
MAX_PLACES = 20


def describe_order(rules: Rules) -> str:
    if rules.operator == "rating":
        return _("The highest rating wins.")
    if rules.place_points:
        return _("The most points win.")
    return {
        ("sum", "high"): _("The highest total wins."),
        ("sum", "low"): _("The lowest total wins."),
        ("best", "high"): _("The highest single score wins."),
        ("best", "low"): _("The lowest single score wins."),
        ("last", "high"): _("The highest latest score wins."),
        ("last", "low"): _("The lowest latest score wins."),
        ("ratio", "high"): _("The highest average wins."),
        ("ratio", "low"): _("The lowest average wins."),
    }[rules.operator, rules.order]


def describe_scoring(rules: Rules) -> list[str]:
    """Explains how matches and best results are scored, in a sentence or two for each rule."""
    lines = _describe_ratings(rules) + _describe_place_points(rules)
    if rules.count_best == 1:
        lines.append(_("Only a player's best result counts."))
    elif rules.count_best:
        lines.append(_("Only a player's best %(count)s results count.") % {"count": rules.count_best})
    if rules.takes_matches:
        lines += _describe_tie_rules(rules)
        lines.append(_("Won is first place alone, drawn is first place shared, and all else is lost."))
    return lines


def _describe_ratings(rules: Rules) -> list[str]:
    if not rules.rating:
        return []
    if rules.rating.system == "elo":
        numbers = {"start": f"{rules.rating.start:,}", "k": f"{rules.rating.k:,}"}
        system = _("Elo: everyone starts at %(start)s, and a match moves a rating by up to %(k)s.") % numbers
    else:
        system = _("OpenSkill: a rating is a cautious estimate of skill. It starts at 0, and firms up with each match.")
    lines = [system, _("Beating a stronger opponent gains more, and losing to a weaker one costs more.")]
    if set(rules.periods) != {"all"}:
        lines.append(_("Each period is rated on its own, from the start."))
    return lines


def _describe_place_points(rules: Rules) -> list[str]:
    if not rules.place_points:
        return []
    scale = [format_score(rules, points) for points in rules.place_points[:MAX_PLACES]]
    if len(rules.place_points) > MAX_PLACES:
        scale.append("…")
    if rules.draw_points is None:
        draws = _("Sides that draw share the points of their places.")
    else:
        draws = _("A draw gives each side %(points)s.") % {"points": format_score(rules, rules.draw_points)}
    places = _("Points from first place down: %(points)s. Other places score nothing.")
    return [places % {"points": " · ".join(scale)}, draws]


def _describe_tie_rules(rules: Rules) -> list[str]:
    lines = []
    if rules.tiebreaks:
        names = " → ".join(get_tiebreak_title(rules, name) for name in rules.tiebreak_names)
        lines.append(_("Equal points are settled by: %(names)s.") % {"names": names})
    if rules.countback == 1:
        lines.append(_("Countback: a tie goes to more first places."))
    elif rules.countback:
        countback = _("Countback: a tie goes to more first places, then more seconds, down to place %(place)s.")
        lines.append(countback % {"place": rules.countback})
    return lines


def get_tiebreak_title(rules: Rules, name: str) -> str:
    """Returns the title of the tiebreak `name`. A match board's tiebreaks are built in, so they are translated."""
    if rules.takes_matches:
        return {"difference": _("Difference"), "scored": _("Scored")}[name]
    return name.replace("_", " ")
