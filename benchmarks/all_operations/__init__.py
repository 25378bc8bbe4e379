"""Every endpoint, page, command and job on worst-case data, slowest first."""

import json

from benchmarks.all_operations import api, client, commands, games, pages, rebuilds
from benchmarks.all_operations.timings import Timings

PARTS = ["api", "games", "client", "commands", "pages", "jobs", "refolds", "verify", "copy", "rebuild"]


def load_data(testbed, options):
    return testbed.create_instance("wide", options.players, options.small_boards, options.heavy_plays)


def start_instance(testbed, options):
    """Starts the install, with the rules that it was seeded under."""
    instance = load_data(testbed, options).start()
    rebuilds.restore_rules(instance)
    return instance


def run_benchmark(testbed, options):
    instance, parts = start_instance(testbed, options), set(options.only)
    timings = Timings(instance, options.rounds)
    for board in ("wide", "ratio", "ladder"):
        with timings.measure_block("job", f"load of {board} into Redis"):
            instance.wait_for_ranks(board)
    created_paths = api.create_objects(timings)
    if "api" in parts:
        api.measure_reads(timings, created_paths)
        api.measure_awards(timings)
        api.measure_writes(timings, created_paths)
        api.measure_players(timings)
        api.measure_matches(timings)
    if "games" in parts:
        games.measure_tokens(timings)
    if "client" in parts:
        client.measure_client(timings)
    if "commands" in parts:
        commands.measure_commands(timings)
    # After the parts above, so that the admin has an import and moderation entries to display.
    inventory = json.loads(instance.run_module("inventory"))
    admin = pages.Admin(timings, inventory)
    if "pages" in parts:
        pages.measure_pages(timings, admin, inventory)
        pages.measure_upload(timings, admin, inventory)
    if "jobs" in parts:
        for name, seconds in json.loads(instance.run_module("inventory", "jobs")).items():
            timings.add_row("job", f"{name} (nothing due)", [seconds])
    for path in created_paths.values():
        timings.measure_api("DELETE", path)
    if "verify" in parts:
        timings.measure_command("verify", "wide")
    if "refolds" in parts:
        rebuilds.measure_rebuilds(timings)
        games.measure_review(timings, admin)
    if "rebuild" in parts:
        timings.measure_command("rebuild", "wide")
    if "copy" in parts and testbed.database == "sqlite":
        commands.measure_copy(timings, testbed.postgres)
    timings.print_report()
    print("Not timed:", ", ".join(timings.iter_untimed(inventory)) or "nothing")
