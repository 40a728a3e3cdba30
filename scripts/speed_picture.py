"""Draws the first table of docs/performance.md for the README.

Usage: python3 scripts/speed_picture.py > docs/speed.svg
"""

import html
import re
from pathlib import Path

PAGE = Path(__file__).resolve().parents[1] / "docs/performance.md"
WIDTH, LABELS, LONGEST, TOP, ROW = 760, 240, 440, 52, 24
OURS, THEIRS = "#1f6feb", "#d0d7de"


def workloads(page: str) -> list[tuple[str, float, float]]:
    """Each with Clarion's time, and that of PyTorch's fastest mode."""
    table = next(block for block in page.split("\n\n") if block.startswith("| Workload"))
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines())
    ours, ratio = header.index("Clarion"), header.index("Ratio")
    return [(row[0], float(row[ours]), min(map(float, row[ours + 1 : ratio]))) for row in rows if row[ours]]


def text(x: float, y: int, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y}" {style}>{html.escape(words)}</text>'


def bar(x: int, y: int, width: float, colour: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{width:.0f}" height="18" rx="2" fill="{colour}"/>'


def picture(page: str) -> str:
    rows, card = workloads(page), re.findall(r"NVIDIA \w+", page)[0]
    height = TOP + ROW * len(rows) + 8
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" '
        'font-family="sans-serif" font-size="13" fill="#1f2328">',
        f'<rect width="{WIDTH}" height="{height}" rx="6" fill="white"/>',
        text(LABELS, 18, f"Milliseconds for one inference in f16 on an {card}", 'font-weight="bold"'),
        bar(LABELS, 26, 18, OURS) + text(LABELS + 24, 40, "Clarion"),
        bar(LABELS + 90, 26, 18, THEIRS) + text(LABELS + 114, 40, "PyTorch's fastest mode"),
    ]
    for index, (name, ours, theirs) in enumerate(rows):
        y, scale = TOP + ROW * index, LONGEST / max(ours, theirs)
        parts += [
            text(LABELS - 8, y + 14, name, 'text-anchor="end"'),
            bar(LABELS, y, theirs * scale, THEIRS) + text(LABELS + LONGEST + 6, y + 14, f"{theirs:.3f}"),
            bar(LABELS, y, ours * scale, OURS) + text(LABELS + 6, y + 14, f"{ours:.3f}", 'fill="white"'),
        ]
    return "\n".join([*parts, "</svg>"])


if __name__ == "__main__":
    print(picture(PAGE.read_text()))
