import re
from html import unescape

import pytest


class RenderedPage:
    """A page as it is served, with no script run."""

    def __init__(self, response):
        self.status, self.headers, self.html = response.status_code, response.headers, response.text
        self.text = " ".join(unescape(re.sub(r"<[^>]*>", " ", self.html)).split())
        self.links = [unescape(link) for link in re.findall(r'<a [^>]*href="([^"]*)"', self.html)]
        rows = re.findall(r'<tr [^>]*data-entrant="(.*?)" data-rank="(.*?)" data-score="(.*?)"(.*?)>', self.html)
        self.rows = [(rank, unescape(player), score) for player, rank, score, _ in rows]
        self.players = [player for _, player, _ in self.rows]
        self.focus = next((unescape(player) for player, _, _, rest in rows if "focus" in rest), None)


@pytest.fixture
def get_page(http):
    def fetch_page(path, status=200, headers=None, **query):
        page = RenderedPage(http.get(path, params=query or None, headers=headers, follow_redirects=True))
        assert page.status == status, page.text
        return page

    return fetch_page


@pytest.fixture
def public(api):
    """Returns a factory of public boards, on which p1 leads p2 and so on by ten points each, down to 10."""

    def create_board(players=0, **rules):
        board = api.create_board(public=True, **rules)
        board.record_plays((f"p{n}", 10 * (players + 1 - n)) for n in range(1, players + 1))
        board.url = f"/boards/{board.slug}/"
        return board

    return create_board
