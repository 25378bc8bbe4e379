"""Extracts the examples from the clients' docs pages, with the URL of a test's server."""

import os
import re
import subprocess
from pathlib import Path

from rankings.features.demo.game import SANDBOX

ROOT = Path(__file__).parents[2]
CLIENTS = ROOT / "clients"


def extract_code_blocks(page, language, stack):
    text = (ROOT / "docs" / page).read_text().replace("http://127.0.0.1:8000", stack.url)
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", text)


def get_first_example(page, language, stack):
    example = extract_code_blocks(page, language, stack)[0]
    assert len(example.splitlines()) <= 10
    return example


def build_environment(stack, **variables):
    return os.environ | {"BANZUKE_URL": stack.url, "BANZUKE_KEY": stack.key, "no_proxy": "127.0.0.1"} | variables


def assert_documented_output(page, stack, command, directory, **variables):
    """Runs a page's first example on an empty sandbox board."""
    stack.call_api("DELETE", f"/boards/{SANDBOX['slug']}")
    stack.call_api("POST", "/boards", SANDBOX)
    printed = subprocess.check_output(
        command, cwd=directory, env=build_environment(stack, **variables), text=True, timeout=60
    )
    assert printed == extract_code_blocks(page, "text", stack)[0]
