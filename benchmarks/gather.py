"""Makes one report of several races, and draws it. A workload's last race counts.

Usage: python3 -m benchmarks.gather OUTPUT.json RESULTS.json...

The output suits --keep-peers, and its chart is OUTPUT.svg.
"""

import json
import sys
from pathlib import Path

from benchmarks.chart import to_svg
from benchmarks.processes import Figures
from benchmarks.results import Result, mean_ratio

KEPT = {"device", "version", "median_ms", "launches", "refusals"}


def brief(figures: Figures) -> Figures:
    """A refusal's text may hold the paths of the machine, so only its kind stays."""
    kept = {name: value for name, value in figures.items() if name in KEPT}
    if "refusals" in kept:
        kept["refusals"] = {mode: why.partition("(")[0] for mode, why in kept["refusals"].items()}
    return kept


def to_four_digits(number: str) -> float:
    return float(f"{float(number):.4g}")


def main(output: Path, *races: Path) -> None:
    reports = [json.loads(path.read_text(), parse_float=to_four_digits) for path in races]
    precisions = sorted({report["precision"] for report in reports})
    if len(precisions) != 1:
        sys.exit(f"the races must have one precision, not {precisions}")
    entries = {entry["workload"]: entry for report in reports for entry in report["workloads"]}
    results = [
        Result(name, entry["error"], brief(entry["clarion"]), brief(entry["peers"]), entry["failures"])
        for name, entry in sorted(entries.items())
    ]
    lines = ",\n".join(json.dumps(vars(result)) for result in results)
    output.write_text(f'{{"precision": "{precisions[0]}", "workloads": [\n{lines}\n]}}\n')
    output.with_suffix(".svg").write_text(to_svg(results))
    print(f"{len(results)} workloads; the geometric mean of the ratio is {mean_ratio(results)}")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
