"""Rank latency by board size, for Banzuke and for SQL's COUNT(*)."""

import math
from pathlib import Path

from benchmarks.count_server import CountServer
from benchmarks.load_generator import measure_interleaved, measure_sequential, print_table, run_wrk

COLOURS = {"Banzuke": "#c2410c", "SQL COUNT(*)": "#475569"}
WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 720, 380, 80, 590, 56, 326


def load_data(testbed, options):
    return {size: (testbed.create_instance("plain", size), CountServer(testbed, size)) for size in options.sizes}


def run_benchmark(testbed, options):
    calls = {}
    for size, (instance, count_server) in load_data(testbed, options).items():
        assert instance.start().wait_for_ranks("plain") == size
        calls[size, "Banzuke"] = instance.build_read_call("plain", "players/{player}")
        calls[size, "SQL COUNT(*)"] = count_server.start().rank
    if options.warm_up:
        measure_interleaved(calls, options.warm_up, 1)
    rates = measure_interleaved(calls, options.seconds, options.rounds, run_wrk)
    times = measure_interleaved(calls, options.seconds, options.rounds, measure_sequential)
    rows = []
    for (size, server), (rate, *_, error_count) in rates.items():
        first, sequential = rates[options.sizes[0], server].rate, times[size, server]
        rows.append(
            (
                f"{size:,}",
                server,
                f"{rate:,.0f}",
                f"{rate / first:.2f}×",
                f"{sequential.p50:.2f}",
                error_count + sequential.error_count,
            )
        )
    print_table(["Players", "Server", "Ranks a second", "Of the first", "p50 ms, one connection", "Wrong"], rows)
    if options.chart:
        Path(options.chart).write_text(render_chart({key: stats.p50 for key, stats in times.items()}))


def render_chart(times):
    """`times` is {(players, server): milliseconds}. Both axes are logarithmic."""
    sizes = sorted({size for size, _ in times})
    min_power, max_power = math.floor(math.log10(min(times.values()))), math.ceil(math.log10(max(times.values())))

    def to_x(size):
        return round(LEFT + (RIGHT - LEFT) * math.log(size / sizes[0]) / (math.log(sizes[-1] / sizes[0]) or 1))

    def to_y(time):
        return round(BOTTOM - (BOTTOM - TOP) * (math.log10(time) - min_power) / (max_power - min_power))

    def render_text(point_x, point_y, content, anchor="middle", colour="#334155"):
        return f'<text x="{point_x}" y="{point_y}" text-anchor="{anchor}" fill="{colour}">{content}</text>'

    title = "Median time to one player's rank, over HTTP"
    parts = [f"<title>{title}</title>", f'<rect width="{WIDTH}" height="{HEIGHT}" rx="8" fill="#fff"/>']
    parts += [render_text(WIDTH // 2, 26, title), render_text((LEFT + RIGHT) // 2, HEIGHT - 10, "Players")]
    for time in (10**power for power in range(min_power, max_power + 1)):
        parts.append(f'<path d="M{LEFT} {to_y(time)}H{RIGHT}" stroke="#e2e8f0"/>')
        parts.append(render_text(LEFT - 14, to_y(time) + 4, f"{time:,g} ms", "end"))
    parts += [render_text(to_x(size), BOTTOM + 22, f"{size:,}") for size in sizes]
    for server, colour in COLOURS.items():
        points = [(to_x(size), to_y(times[size, server]), times[size, server]) for size in sizes]
        line = " ".join(f"{point_x},{point_y}" for point_x, point_y, _ in points)
        parts.append(f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2.5"/>')
        for point_x, point_y, time in points:
            parts.append(f'<circle cx="{point_x}" cy="{point_y}" r="4" fill="{colour}"/>')
            label = f"{time:,.{0 if time >= 10 else 2}f}"
            parts.append(render_text(point_x, point_y + (20 if server == "Banzuke" else -10), label, colour=colour))
        parts.append(render_text(RIGHT + 18, points[-1][1] + 4, server, "start", colour))
    start = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" role="img"'
    return "\n".join([f'{start} font-family="system-ui, sans-serif" font-size="14">', *parts, "</svg>\n"])
