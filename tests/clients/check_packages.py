"""Part of `make installs`: the checks of the clients' packages that need a package index."""

import shutil
import subprocess
import sys

from tests.clients import scenario
from tests.clients.docs_examples import CLIENTS, ROOT, assert_documented_output, get_first_example


def test_the_python_wheel_ranks_a_score_with_no_django(stack, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    python = tmp_path / "venv/bin/python"
    pip = [sys.executable, "-m", "pip", "--python", python, "--disable-pip-version-check"]
    subprocess.run([*pip, "wheel", "--no-deps", CLIENTS / "python"], cwd=tmp_path, check=True)
    subprocess.run([*pip, "install", "-c", ROOT / "requirements-dev.txt", *tmp_path.glob("*.whl")], check=True)

    assert "django" not in subprocess.check_output([*pip, "list"], text=True).lower()
    assert list(tmp_path.glob("venv/lib/*/site-packages/banzuke_client/py.typed"))
    command = [python, "-c", get_first_example("client-python.md", "python", stack)]
    assert_documented_output("client-python.md", stack, command, tmp_path)


def test_javascript_scenario_passes_type_check(node_project):
    subprocess.run(["npm", "install", "--no-audit", "typescript@7", "@types/node@26"], cwd=node_project, check=True)
    shutil.copy(scenario.PROGRAMS / "javascript.js", node_project)
    (node_project / "page.ts").write_text('import "banzuke-client/element";\ndocument.querySelector("banzuke-board");')
    options = ["--noEmit", "--strict", "--checkJs", "--module", "nodenext", "--target", "esnext", "--types", "node"]
    subprocess.run(["node_modules/.bin/tsc", *options, "javascript.js", "page.ts"], cwd=node_project, check=True)
