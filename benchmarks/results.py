"""What is known of each workload, and the reports made from it."""

import dataclasses
import json
import math
import statistics
from dataclasses import dataclass, field
from itertools import groupby

from benchmarks.options import Options
from benchmarks.processes import Figures


@dataclass
class Result:
    workload: str
    error: float | None = None
    clarion: Figures = field(default_factory=dict)
    peers: Figures = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)

    @property
    def ratio(self) -> float | None:
        """Clarion's time over that of the fastest peer that ran. A workload with any failure has none."""
        if self.failures or not self.clarion or not self.peers:
            return None
        return float(self.clarion["median_ms"] / min(self.peers["median_ms"].values()))


def mean_ratio(results: list[Result]) -> float | None:
    ratios = [result.ratio for result in results if result.ratio is not None]
    return statistics.geometric_mean(ratios) if ratios else None


def to_json(results: list[Result], options: Options) -> str:
    def entry(result: Result) -> Figures:
        error = result.error if result.error != math.inf else None  # JSON has no infinity.
        return {**dataclasses.asdict(result), "error": error, "ratio": result.ratio}

    report = {
        "precision": options.precision,
        "exporter": options.exporter,
        "symbolic_batch": options.symbolic_batch,
        "runner_flags": options.runner_flags,
        "geometric_mean_ratio": mean_ratio(results),
        "workloads": [entry(result) for result in results],
    }
    return json.dumps(report, indent=2) + "\n"


def read_peers(options: Options) -> dict[str, Figures]:
    """The figures of the earlier run that `options` names, by workload, where its peers were today's."""
    if not options.keep_peers:
        return {}
    report = json.loads(options.keep_peers.read_text())
    if report["precision"] != options.precision:
        raise SystemExit(f"{options.keep_peers} is in {report['precision']}, not in {options.precision}")
    figures = {entry["workload"]: entry["peers"] for entry in report["workloads"] if entry["peers"]}
    return {
        workload: {**peers, "kept": True}
        for workload, peers in figures.items()
        if {*peers["median_ms"], *peers.get("refusals", {})} == set(options.peers)
    }


def cell(value: float | None, specification: str) -> str:
    return "-" if value is None else format(value, specification)


def table(header: list[str], rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * width for width in widths]
    return [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in [header, rule, *rows]]


def furthest_from_floor(results: list[Result], count: int = 30) -> list[str]:
    """Ranks what each kernel takes above its floor in a workload, as a share of all its launches' time."""
    ranking = []
    for result in results:
        launches = sorted(result.clarion.get("profile", []), key=lambda launch: launch["kernel"])
        whole = sum(launch["seconds"] for launch in launches)
        for kernel, group in groupby(launches, lambda launch: launch["kernel"]):
            excess = [(each["seconds"] - each["floor_seconds"], each["node"]) for each in group]
            share, (most, node) = sum(seconds for seconds, _ in excess) / whole, max(excess)
            cells = [result.workload, kernel, str(len(excess)), f"{share:.0%}", f"{most / whole:.0%}", node]
            ranking.append((share, cells))
    header = ["Workload", "Kernel", "Launches", "Above the floor", "In the worst", "Its node"]
    rows = [cells for _, cells in sorted(ranking, reverse=True)[:count]]
    return ["", *table(header, rows)] if rows else []


def to_markdown(results: list[Result], options: Options) -> str:
    header = [
        "Workload",
        "Error",
        "Clarion ms",
        "Launches",
        *(f"{peer} ms" for peer in options.peers),
        "Ratio",
    ]
    rows = [
        [
            result.workload + (" FAILED" if result.failures else ""),
            cell(result.error, ".1e"),
            cell(result.clarion.get("median_ms"), ".3f"),
            cell(result.clarion.get("launches"), "d"),
            *(cell(result.peers.get("median_ms", {}).get(peer), ".3f") for peer in options.peers),
            cell(result.ratio, ".3f" if options.baseline else ".2f"),
        ]
        for result in results
    ]
    devices = sorted({result.clarion["device"] for result in results if result.clarion})
    lines = [f"- {result.workload}: {failure}" for result in results for failure in result.failures]
    for result in results:
        refusals = result.peers.get("refusals", {}).items()
        lines += [f"- {result.workload}: the peer {mode} did not run: {why}" for mode, why in refusals]
    if kept := {result.peers["device"] for result in results if result.peers.get("kept")}:
        lines += [f"- Times of PyTorch are kept from an earlier run, on {', '.join(sorted(kept))}"]
    lines += ["", f"Device: {', '.join(devices) or 'unknown'}; precision: {options.precision}", ""]
    lines += table(header, rows)
    if (mean := mean_ratio(results)) is not None:
        counted = sum(result.ratio is not None for result in results)
        lines += ["", f"Geometric mean of the ratio, over {counted} of {len(results)} workloads: {mean:.2f}"]
    lines += furthest_from_floor(results)
    return "\n".join(lines).lstrip() + "\n"
