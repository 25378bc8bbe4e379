import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TEXT = (Path(__file__).parents[3] / "docs/tutorial.md").read_text()
PROGRAMS = {"sh": ["sh", "-e"], "python": [sys.executable, "-"], "js": ["node", "--input-type=module"]}


def test_tutorial_examples_print_the_documented_output(stack):
    if missing := [program for program in ("curl", "node") if not shutil.which(program)]:
        pytest.skip(f"needs {' and '.join(missing)}")
    environment = os.environ | {"BANZUKE_URL": stack.url, "BANZUKE_KEY": stack.key, "no_proxy": "127.0.0.1"}
    for path in ("boards/arena", "players/ana", "players/ben"):
        stack.http.delete(f"/api/v1/{path}", headers={"Authorization": f"Bearer {stack.key}"})
    printed, compared = None, set()
    for language, block in re.findall(r"(?ms)^```(sh|python|js|text)\n(.*?)^```", TEXT):
        if language == "text":
            assert printed[1].strip() == block.strip()
            compared.add(printed[0])
        else:
            printed = language, subprocess.check_output(PROGRAMS[language], input=block, env=environment, text=True)
    assert compared == PROGRAMS.keys()
