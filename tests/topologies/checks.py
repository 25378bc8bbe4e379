"""Checks on a running install, shared by the tests of every topology."""

from urllib.parse import quote

from prometheus_client.parser import text_string_to_metric_families

from tests.chaos.caller import Caller
from tests.servers import wait_until
from tests.topologies.servers import PASSWORD


def create_admin_caller(*stacks):
    return Caller([stack.url for stack in stacks], stacks[0].create_key())


def fetch_metric_sums(stack, call):
    """Returns each sample name's sum over all its labels."""
    sums = {}
    for family in text_string_to_metric_families(call.http.get(f"{stack.url}/metrics").raise_for_status().text):
        for sample in family.samples:
            sums[sample.name] = sums.get(sample.name, 0) + sample.value
    return sums


def wait_for_redis_to_serve(stack, call, board):
    def is_read_from_redis():
        before = fetch_metric_sums(stack, call)["banzuke_sql_fallbacks_total"]
        call.list_rows(board)
        return fetch_metric_sums(stack, call)["banzuke_sql_fallbacks_total"] == before

    wait_until(is_read_from_redis)


def assert_log_is_clean(stack):
    assert PASSWORD not in stack.log and quote(PASSWORD, safe="") not in stack.log
    assert "Traceback" not in stack.log, stack.log
