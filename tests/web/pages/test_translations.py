import re
from pathlib import Path

from django.utils.translation import trans_real
from django.utils.translation.template import templatize

ROOT = Path(__file__).parents[3]
MESSAGE = re.compile(r"""\b(?:_|n?gettext)\(u?(["'])(.+?)\1[,)]""")


def test_every_message_has_a_japanese_translation():
    templates = [ROOT / "templates/404.html", *ROOT.glob("templates/pages/**/*.html")]
    sources = [templatize(path.read_text()) for path in templates]
    for pattern in ("web/pages/*.py", "features/*/pages.py", "features/*/pages/*.py"):
        sources += [path.read_text() for path in ROOT.glob(f"rankings/{pattern}")]
    messages = {found[2] for source in sources for found in MESSAGE.finditer(source)}
    catalogue = trans_real.translation("ja")._catalog
    assert len(messages) > 100
    assert {message for message in messages if message not in catalogue and (message, 0) not in catalogue} == set()
