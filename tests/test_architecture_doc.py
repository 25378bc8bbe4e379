"""docs/architecture.md names files that exist, and its example feature works."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
TEXT = (ROOT / "docs/architecture.md").read_text()

# Runs in another process, since the URLconf and the hooks are collected once.
SCRIPT = """
import sys

from rankings import features, registry

features.__path__.append(sys.argv[1])
registry.FEATURES += ("zeros",)

import httpx

from leaderboard_site.wsgi import application

headers = {"Authorization": f"Bearer {sys.argv[2]}"}
client = httpx.Client(transport=httpx.WSGITransport(application), base_url="http://localhost/api/v1", headers=headers)
for slug in ("best", "sum"):
    status = client.post(f"/boards/{slug}/plays", json={"id": 1, "player": "ana", "score": 0}).status_code
    print(status, client.get(f"/boards/{slug}/zeros").json()["plays"])
"""


def test_every_named_file_exists():
    prose = re.sub(r"```.*?```", "", TEXT, flags=re.DOTALL)
    paths = set(re.findall(r"`([\w/]+\.(?:py|lua|json))`", prose))
    assert len(paths) > 20
    roots = [ROOT / name for name in ("leaderboard_site", "rankings", "tests")]
    files = [f"/{path.relative_to(ROOT)}" for root in roots for path in root.rglob("*.*")]
    assert {path for path in paths if not any(file.endswith(f"/{path}") for file in files)} == set()


@pytest.mark.slow
def test_the_example_feature_needs_only_its_package_and_a_registry_line(api, tmp_path):
    (tmp_path / "zeros").mkdir()
    (tmp_path / "zeros/__init__.py").touch()
    for path, code in re.findall(r"```python\n# rankings/features/(\S+)\n(.*?)```", TEXT, re.DOTALL):
        (tmp_path / path).write_text(code)
    for operator in ("best", "sum"):
        api.create_board(slug=operator, operator=operator)
    output = subprocess.check_output([sys.executable, "-c", SCRIPT, tmp_path, api.key], cwd=ROOT, text=True)
    assert output.splitlines() == ["400 0", "201 1"]
