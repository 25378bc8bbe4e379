import shutil
import sys

from tests.clients import scenario
from tests.clients.docs_examples import CLIENTS, assert_documented_output, get_first_example

SOURCE = str(CLIENTS / "python/src")


def test_javascript_and_python_clients_pass_scenario(stack, gateway, node_project):
    shutil.copy(scenario.PROGRAMS / "javascript.js", node_project)
    python = [sys.executable, scenario.PROGRAMS / "python.py"]
    commands = {"js": ["node", "javascript.js"], "blocking": python, "async": python}
    printed = scenario.run_scenario(stack, gateway, commands, node_project, PYTHONPATH=SOURCE, PYTHONUTF8="1")
    assert printed["js"] == (scenario.SERVER_TRANSCRIPT, scenario.DEVICE_TRANSCRIPT)
    assert printed["blocking"] == printed["async"] == (scenario.SERVER_TRANSCRIPT, "")


def test_javascript_docs_example_ranks_a_score(stack, node_project):
    (node_project / "rank.mjs").write_text(get_first_example("client-javascript.md", "js", stack))
    assert_documented_output("client-javascript.md", stack, ["node", "rank.mjs"], node_project)


def test_python_docs_example_ranks_a_score(stack, tmp_path):
    command = [sys.executable, "-c", get_first_example("client-python.md", "python", stack)]
    assert_documented_output("client-python.md", stack, command, tmp_path, PYTHONPATH=SOURCE)
