"""Scores as pages and the admin show them."""

from decimal import Decimal

from rankings.rules.board import Rules
from rankings.rules.scores import Number


def format_score(rules: Rules, score: Number, decimals: int | None = None) -> str:
    """Formats `score` as 1,200.50, or as 1:23.040 on a board of durations."""
    decimals = rules.decimals if decimals is None else decimals
    if rules.display != "duration":
        return f"{Decimal(score):,.{decimals}f}"
    # A fraction of a second is shown to the millisecond at least.
    whole, point, fraction = f"{abs(Decimal(score)):.{decimals and max(decimals, 3)}f}".partition(".")
    minutes, second = divmod(int(whole), 60)
    hours, minute = divmod(minutes, 60)
    clock = f"{hours:,}:{minute:02}:{second:02}" if hours else f"{minute}:{second:02}"
    return f"{'-' if score < 0 else ''}{clock}{point}{fraction}"
