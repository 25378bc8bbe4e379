"""The scenario of scenario.py, through the Python client: the async one if it is named `async`."""

import asyncio
import inspect
import os
import sys
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from banzuke_client import AsyncBanzuke, Banzuke, BanzukeError

URL, KEY, GATEWAY = os.environ["BANZUKE_URL"], os.environ["BANZUKE_KEY"], os.environ["GATEWAY_URL"]
PREFIX = sys.argv[1]
Client = AsyncBanzuke if PREFIX == "async" else Banzuke


def print_line(*words):
    print("server", *words, flush=True)


async def wait_for_runner():
    print("wait", flush=True)
    await asyncio.to_thread(input)


async def call_method(method, *arguments, **options):
    """Calls `method` of either client. An iterator is returned as a list."""
    result = await asyncio.to_thread(method, *arguments, **options)
    if inspect.isasyncgen(result):
        return [item async for item in result]
    if inspect.isgenerator(result):
        return list(result)
    return await result if Client is AsyncBanzuke else result


async def get_raised_error(method, *arguments, **options):
    try:
        await call_method(method, *arguments, **options)
    except BanzukeError as error:
        return error
    raise AssertionError("The call succeeded, but an error was expected.")


def format_ids(entries):
    return " ".join(entry["player"] for entry in entries)


def get_score(receipt):
    return receipt["results"][0]["score"]


async def check_rankings(server):
    points = f"{PREFIX}-points"
    exact = await call_method(server.play, f"{PREFIX}-exact", 76561198000000001, Decimal("9007199254.740987"))
    (first,) = (await call_method(server.entries, f"{PREFIX}-exact"))["entries"]
    print_line("exact:", first["player"], get_score(exact), first["score"])

    plays = [
        {"player": "a/b é?#%", "score": 40, "played_at": datetime.now(UTC) - timedelta(minutes=1)},
        {"player": "ben", "score": 30, "team": "wolves"},
        {"player": "cy", "score": 10, "team": "wolves"},
        {"player": "dee", "score": 9},
    ]
    print_line("list:", (await call_method(server.play_many, points, plays))["accepted"])
    (moved,) = (await call_method(server.play, points, "dee", 26, movement=True))["results"]
    print_line("movement:", moved["previous_rank"], moved["rank"], *moved["passed"])
    rank = await call_method(server.rank, points, "a/b é?#%", around=1)
    print_line(f"rank: {rank['entry']['rank']} of {rank['total']}, {format_ids(rank['around'])}")
    print_line("unranked:", await call_method(server.rank, points, "nobody") or "none")
    print_line("friends:", format_ids((await call_method(server.entries, points, player=["cy", "ben"]))["entries"]))
    empty_page = await call_method(server.entries, points, player=[])
    print_line(f"no friends: {len(empty_page['entries'])} of {empty_page['total']}")
    (border,) = await call_method(server.borders, points)
    print_line("borders:", border["tier"], border["score"])
    print_line(
        "team:", *(f"{e['player']}={e['score']}" for e in (await call_method(server.team, points, "wolves"))["entries"])
    )

    assert format_ids(await call_method(server.all_entries, points, page_size=2)) == "a/b é?#% dee ben cy"
    assert format_ids(await call_method(server.log, points, page_size=2)) == "dee dee cy ben a/b é?#%"


async def check_events(server):
    def build_plays(kills):
        boards = {f"{PREFIX}-league": 900, f"{PREFIX}-kills": kills}
        return [{"board": board, "player": "ben", "score": score} for board, score in boards.items()]

    batch_error = await get_raised_error(server.play_across, build_plays(99))
    print_line("batch rejected:", batch_error.code, batch_error.status, batch_error.field, batch_error.index)
    in_league, in_kills = await call_method(server.play_across, build_plays(12))
    print_line("across:", get_score(in_kills), get_score(in_league))
    league = await call_method(server.league, f"{PREFIX}-league", "ben")
    print_line("league:", league["division"], *(f"{entry['player']}={entry['zone']}" for entry in league["entries"]))
    point, *_ = (await call_method(server.history, f"{PREFIX}-prizes", period="year"))["points"]
    print_line("history:", point["total"], point["borders"][0]["tier"])

    (award,) = await call_method(server.awards, f"{PREFIX}-winner", claimed=False)
    assert await call_method(server.board_awards, f"{PREFIX}-prizes", award["period"]) == [award]
    print_line("awards:", award["tier"], award["reward"]["gems"])
    paid = [(await call_method(server.claim, award["id"], "pay-1"))["reward"]["gems"] for _ in range(2)]
    print_line("claim:", *paid, (await get_raised_error(server.claim, award["id"], "pay-2")).code)


async def check_matches(server):
    ladder = f"{PREFIX}-ladder"
    sides = [{"players": ["ana"], "place": 1}, {"players": ["ben"], "place": 2}]
    receipt = await call_method(server.match, ladder, sides, id="m1", names={"ana": "Ana"})
    print_line("match:", *(f"{each['player']}={get_score(each)}" for each in receipt["players"]))
    drawn = [{"players": ["ana"], "points": Decimal("0.5")}, {"players": ["ben"], "points": 0.5}]
    unfinished = [{"players": ["ben"], "place": 1}, {"players": ["ana"], "place": None}]
    more = [{"id": "m2", "sides": drawn}, {"id": "m3", "sides": unfinished}]
    print_line("match list:", (await call_method(server.match_many, ladder, more))["accepted"])
    entry = (await call_method(server.rank, ladder, "ana"))["entry"]
    print_line("record:", entry["played"], entry["won"], entry["drawn"], entry["lost"])

    def format_match(match):
        return " ".join([match["id"], *(f"{side['players'][0]}={side['place'] or 'none'}" for side in match["sides"])])

    third, second, first = await call_method(server.matches, ladder, player="ana", page_size=2)
    print_line(f"matches: {format_match(third)}, {format_match(second)}, then {first['id']}")


async def check_faults(server):
    board = f"{PREFIX}-faults"
    lost = await call_method(Client(f"{GATEWAY}/lossy", KEY).play, board, "ana", 7)
    print_line("lost reply:", "duplicate" if lost["duplicate"] else "new", get_score(lost))
    print_line("retry after:", get_score(await call_method(Client(f"{GATEWAY}/busy/", KEY).play, board, "ana", 1)))
    print_line("not Banzuke:", (await get_raised_error(Client(f"{GATEWAY}/portal").entries, board)).code)

    await wait_for_runner()
    outage_error = await get_raised_error(Client(URL, KEY, retry_for=0).play, board, "ana", 1000)
    print_line("down:", outage_error.code)
    retrying_play = asyncio.create_task(call_method(server.play, board, "ana", 3))
    await wait_for_runner()
    print_line("through the restart:", get_score(await retrying_play))
    print_line(
        "sent again:", *[get_score(await call_method(server.play, board, **outage_error.sent)) for _ in range(2)]
    )


async def main():
    server = Client(URL, KEY, retry_for=60)
    for part in (check_rankings, check_events, check_matches, check_faults):
        await part(server)


asyncio.run(main())
