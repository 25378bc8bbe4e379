"""The wall screen's QR code, which links to the displayed ranking."""

from functools import lru_cache

import segno
from django.utils.safestring import SafeString

from rankings.engine.board_cache import BoardSnapshot
from rankings.web.pages.page_request import PageRequest
from rankings.web.pages.serving import Context


def build_qr_context(page_request: PageRequest, board: BoardSnapshot) -> Context | None:
    """Returns a public board's URL as text and as a QR code. Anyone can scan it, so it omits the view token."""
    if not board.public:
        return None
    # The code stays the same while the screen cycles through periods.
    period = None if "cycle" in page_request.parameters else page_request.parameters.get("period")
    link = page_request.build_link(period=period, view=None, lang=None, theme=None)
    try:
        code = _render_qr_code(page_request.request.build_absolute_uri(link))
    except segno.DataOverflowError:
        return None
    return {"code": code, "host": page_request.request.get_host(), "path": page_request.board_path}


@lru_cache(maxsize=64)
def _render_qr_code(url: str) -> SafeString:
    # Dark on light in either theme, since some cameras read nothing else.
    return SafeString(segno.make_qr(url).svg_inline(dark="#000", light="#fff", omitsize=True))
