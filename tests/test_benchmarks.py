import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from benchmarks.sizes import render_chart
from benchmarks.testbed import ROOT


@pytest.mark.skipif(not shutil.which("wrk"), reason="needs wrk")
def test_minimal_benchmark_reports_no_errors(pytestconfig):
    if pytestconfig.getoption("postgres"):
        pytest.skip("starts its own servers, so the SQLite run covers it")
    arguments = "calls --database sqlite --players 200 --seconds 1 --rounds 1 --warm-up 0 --only play serial"
    output = subprocess.check_output([sys.executable, "-m", "benchmarks", *arguments.split()], cwd=ROOT, text=True)
    rows = [[cell.strip() for cell in line.split("|")[2:7]] for line in re.findall(r"(?m)^\| (?:play|1,000).*", output)]
    assert [(server, error_count) for server, *_, error_count in rows] == [("Banzuke", "0")] * 3 + [
        ("SQL COUNT(*)", "0")
    ]
    assert all(float(p50) > 0 for _, _, p50, *_ in rows)


def test_the_chart_draws_slower_times_higher():
    times = {(10, "Banzuke"): 0.3, (1000, "Banzuke"): 0.3, (10, "SQL COUNT(*)"): 0.5, (1000, "SQL COUNT(*)"): 80}
    heights = [-int(dot.get("cy")) for dot in ElementTree.fromstring(render_chart(times)).findall("{*}circle")]
    assert heights[0] == heights[1] < heights[2] < heights[3]
