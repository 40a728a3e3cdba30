"""Draws each workload's ratio to its fastest peer, the worst first."""

import html
import math

from benchmarks.results import Result

WIDTH, LABELS, TOP, ROW = 760, 200, 40, 14
# The axis is logarithmic, so that twice as fast and twice as slow look alike.
TICKS = [0.125, 0.25, 0.5, 1, 2, 4, 8]
FASTER, SLOWER, GRID = "#1f6feb", "#cf222e", "#d0d7de"


def position(ratio: float) -> float:
    share = math.log(ratio / TICKS[0]) / math.log(TICKS[-1] / TICKS[0])
    return LABELS + min(max(share, 0), 1) * (WIDTH - LABELS - 50)


def text(x: float, y: int, words: str, anchor: str) -> str:
    return f'<text x="{x:.0f}" y="{y}" text-anchor="{anchor}">{html.escape(words)}</text>'


def box(left: float, right: float, y: int, height: int, colour: str) -> str:
    return f'<rect x="{left:.0f}" y="{y}" width="{right - left:.0f}" height="{height}" fill="{colour}"/>'


def row(result: Result, y: int) -> str:
    parts = text(LABELS - 40, y + 10, result.workload, "end")
    if result.ratio is None:
        return parts + text(position(1) + 4, y + 10, "failed" if result.failures else "no peer", "start")
    left, right = sorted([position(1), position(result.ratio)])
    parts += box(left, right, y + 1, ROW - 3, FASTER if result.ratio <= 1 else SLOWER)
    return parts + text(right + 4, y + 10, f"{result.ratio:.2f}", "start")


def to_svg(results: list[Result]) -> str:
    ranked = sorted(results, key=lambda result: result.ratio or math.inf, reverse=True)
    height = TOP + ROW * len(ranked) + 8
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" '
        'font-family="sans-serif" font-size="11" fill="#1f2328">',
        box(0, WIDTH, 0, height, "white"),
        text(position(1), 16, "Clarion's time over that of the fastest peer", "middle"),
    ]
    for tick in TICKS:
        x = position(tick)
        parts.append(text(x, TOP - 6, f"{tick:g}", "middle") + box(x, x + 1, TOP, height - TOP - 8, GRID))
    parts += [row(result, TOP + ROW * index) for index, result in enumerate(ranked)]
    return "\n".join([*parts, "</svg>\n"])
