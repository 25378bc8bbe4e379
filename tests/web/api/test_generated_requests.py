"""Schemathesis against a real server. For a long run: API_EXAMPLES=200 pytest tests/web/api -k generated"""

import os
import subprocess
import sys
from pathlib import Path

from rankings.web.api.schema import EXAMPLES
from tests.web.api.examples import send_examples


def test_generated_requests_get_no_500_and_no_reply_outside_the_schema(stack, tmp_path):
    authorization = f"Bearer {stack.key}"
    stack.http.delete("/api/v1/boards/arena", headers={"Authorization": authorization})
    creations = [example for example in EXAMPLES if not example["request"].startswith("DELETE")]
    assert all(reply.is_success for _, reply in send_examples(stack.http, stack.key, creations))

    long_run = os.environ.get("API_EXAMPLES")
    argv = [
        Path(sys.executable).with_name("schemathesis"),
        "--config-file",
        Path(__file__).with_name("schemathesis.toml"),
    ]
    argv += ["run", f"{stack.url}/api/v1/schema", "--header", f"Authorization: {authorization}"]
    argv += ["--exclude-operation-id=stream_ranking"]  # its reply never ends
    argv += ["--max-examples", long_run] if long_run else ["--max-examples=4", "--phases=fuzzing", "--seed=1"]
    # DELETE runs last, since it removes the objects that the other requests use.
    for methods in ("--exclude-method=DELETE", "--include-method=DELETE")[: 2 if long_run else 1]:
        process = subprocess.run([*argv, methods], cwd=tmp_path, capture_output=True, text=True)
        print(process.stdout, process.stderr)
        assert process.returncode == 0
    assert "Traceback" not in stack.log
