"""The query parameters of a page request, and links that preserve them."""

from functools import cached_property
from urllib.parse import quote, urlencode

from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse
from django.utils import translation
from django.utils.translation import gettext as _

from rankings.rules.problems import Invalid
from rankings.rules.text import check_text

LANGUAGES = dict(settings.LANGUAGES)
THEMES = ("light", "dark")

_APPEARANCE_PARAMETERS = ("lang", "theme")
_RANKING_PARAMETERS = ("period", "segment", "of")


class PageRequest:
    """One request for a page.

    An empty parameter counts as absent, since forms submit those. An unknown one, such as `utm_source`, is
    ignored.
    """

    def __init__(self, request: HttpRequest, slug: str = "") -> None:
        self.request, self.slug = request, slug
        self.parameters = {name: value for name, value in request.GET.dict().items() if value}
        requested_language = self.parameters.get("live") or self.parameters.get("lang", "")
        self.language = (
            requested_language
            if requested_language in LANGUAGES
            else translation.get_language() or settings.LANGUAGE_CODE
        )
        self.theme = self.parameters["theme"] if self.parameters.get("theme") in THEMES else ""
        self.token = self.parameters.get("view")
        self.is_poll = "live" in self.parameters

    @cached_property
    def page_name(self) -> str | None:
        match = self.request.resolver_match
        return match.url_name if match else None

    @property
    def is_framed(self) -> bool:
        return self.page_name == "embed"

    @property
    def is_unattended(self) -> bool:
        """Whether the page runs with no user present to reload it."""
        return self.page_name in ("embed", "tv")

    def get_text(self, name: str) -> str | None:
        return check_text(name, self.parameters[name]) if name in self.parameters else None

    def get_number(self, name: str, default: int, min_value: int = 1, max_value: int = 10**9) -> int:
        try:
            number = int(self.parameters.get(name, str(default)).replace(",", "")[:20])
        except ValueError:
            number = min_value - 1
        if not min_value <= number <= max_value:
            limits = {"lowest": f"{min_value:,}", "highest": f"{max_value:,}"}
            raise Invalid(name, _("must be a whole number from %(lowest)s to %(highest)s.") % limits)
        return number

    @cached_property
    def board_path(self) -> str:
        return reverse("pages:board", args=[self.slug])

    @cached_property
    def preserved_parameters(self) -> dict[str, str]:
        """The parameters that every link within the board preserves."""
        return self._select_parameters(*_RANKING_PARAMETERS, *_APPEARANCE_PARAMETERS, "view")

    @cached_property
    def segment_form_parameters(self) -> dict[str, str]:
        return self._select_parameters("period", *_APPEARANCE_PARAMETERS, "view")

    @cached_property
    def appearance_parameters(self) -> dict[str, str]:
        return self._select_parameters(*_APPEARANCE_PARAMETERS)

    def build_link(self, page: str = "", /, **changes: str | int | None) -> str:
        """Returns the URL of the board's `page`. A value of None in `changes` removes that parameter."""
        return _build_url(self.board_path + page, {**self.preserved_parameters, **changes})

    def build_player_link(self, player: str, /, **changes: str | None) -> str:
        return self.build_link(f"players/{quote(player, safe='')}", **changes)

    def build_league_link(self, player: str = "", /, **changes: str | None) -> str:
        """Returns the URL of the board's league, or of the cohort of `player`."""
        page = f"league/{quote(player, safe='')}" if player else "league"
        return self.build_link(page, segment=None, of=None, **changes)

    def build_neighbours_link(self, player: str) -> str:
        return self.build_link(player=player) + "#focus"

    def build_front_link(self) -> str:
        return _build_url(reverse("pages:front"), {**self.appearance_parameters})

    def build_board_link(self, slug: str) -> str:
        return _build_url(reverse("pages:board", args=[slug]), {**self.appearance_parameters})

    def build_default_link(self) -> str:
        return self.build_link(period=None, segment=None, of=None)

    def build_tv_link(self) -> str:
        return self.build_link("tv")

    def build_embed_link(self) -> str:
        return self.build_link("embed")

    def build_standing_link(self) -> str:
        return self.build_link("standing", live=self.language)

    def build_access_link(self) -> str:
        return self.build_link("access", live=self.language)

    def build_self_link(self, **changes: str | int | None) -> str:
        """Returns this page's URL with `changes`. It has no path, so that a crafted path cannot lead to another
        host.
        """
        return _build_url("", {**self.parameters, "live": None, **changes}) or "?"

    def build_poll_link(self, **changes: str | int | None) -> str:
        """Returns the URL that this page polls. It includes the language, for caches that ignore `Vary`."""
        return self.build_self_link(**changes, live=self.language)

    def list_language_links(self) -> list[tuple[str, str, str]]:
        return [
            (code, name, self.build_self_link(lang=code)) for code, name in LANGUAGES.items() if code != self.language
        ]

    def _select_parameters(self, *names: str) -> dict[str, str]:
        return {name: self.parameters[name] for name in names if name in self.parameters}


def _build_url(path: str, parameters: dict[str, str | int | None]) -> str:
    query = urlencode({name: value for name, value in parameters.items() if value is not None}, safe=":")
    return f"{path}?{query}" if query else path
