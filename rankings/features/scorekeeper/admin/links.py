"""Admin pages that create and revoke scorekeeper links, and list their entries."""

from typing import Any, override

import segno
from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.utils.safestring import SafeString

from rankings.features.access.admin.keys import BoardSecretAdmin
from rankings.features.scorekeeper import links
from rankings.features.scorekeeper.entries import list_latest_entries
from rankings.features.scorekeeper.pages.views import build_link_url
from rankings.models import Play, ScorekeeperLink
from rankings.web.admin.base import define_page
from rankings.web.admin.display import Table, format_object_link
from rankings.web.admin.site import site

MAX_LISTED_ENTRIES = 100


@admin.register(ScorekeeperLink, site=site)
class ScorekeeperLinkAdmin(BoardSecretAdmin):
    introduction = (
        "Whoever has a link can enter results on its board from a phone, with no account, until you revoke it."
    )
    create_secret = staticmethod(links.create_link)

    def list_usage_examples(self, request: HttpRequest, link: Any) -> dict[str, str]:
        return {"Link": request.build_absolute_uri(build_link_url(link.secret))}

    @override
    def response_add(self, request: HttpRequest, obj: Any, post_url_continue: str | None = None) -> HttpResponse:
        response: Any = super().response_add(request, obj)
        qr_code = segno.make_qr(self.list_usage_examples(request, obj)["Link"]).svg_inline(
            dark="#000", light="#fff", scale=5
        )
        response.context_data["facts"]["Or scan it"] = SafeString(qr_code)
        return response

    @define_page("Entries", "rankings.view_play")
    def entries(self, request: HttpRequest, link: ScorekeeperLink) -> HttpResponseBase:
        play_admin: Any = site.get_model_admin(Play)
        rows = [
            (
                format_object_link(play),
                play_admin.player_links(play),
                play_admin.result(play),
                play_admin.played(play),
                play_admin.state(play),
            )
            for play in list_latest_entries(link, MAX_LISTED_ENTRIES)
        ]
        table = Table(f"The latest {MAX_LISTED_ENTRIES}", ["Id", "Player", "Result", "Played", "State"], rows)
        return self.render_page(request, f"Entries of {link}", link, tables=[table])

    @define_page("Revoke", "rankings.change_scorekeeperlink", is_applicable=lambda link: not link.revoked_at)
    def revoke(self, request: HttpRequest, link: ScorekeeperLink) -> HttpResponseBase:
        return self.confirm_revocation(request, link, links.revoke_links)
