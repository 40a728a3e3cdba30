import csv
import json

import pytest

from tests.cli.command import call, failure_of, save_model

QUICK = ["--min-samples", "5", "--min-time", "0", "--max-noise", "1000", "--timeout", "100"]


def bench(*arguments):
    process = call("clarion", "bench", *arguments)
    assert process.returncode == 0, process.stderr
    return process.stdout


def figures_of(result):
    return {tag: summary["value"] for tag, summary in result["summaries"].items()}


def test_axes_reports_and_comparison(tmp_path):
    report, table = tmp_path / "new" / "report.json", tmp_path / "report.csv"
    text = bench(
        "--copy", "{n}", "-a", "n[pow2]=10,12", "--dt", "f32,u8", *QUICK, "--json", report, "--csv", table
    )
    assert text.count("| copy {n} ") == 4

    results = json.loads(report.read_text())["results"]
    assert [result["axes"] for result in results] == [
        {"n": n, "dt": dt} for dt in ("f32", "u8") for n in (1024, 4096)
    ]
    figures = figures_of(results[1])
    assert figures["cold/samples"] == figures["batch/samples"] == 5
    assert figures["cold/bandwidth"] == pytest.approx(2 * 4096 * 4 / figures["cold/mean"])
    assert figures["cold/peak_share"] > 0
    with table.open(newline="") as file:
        assert float(list(csv.DictReader(file))[1]["cold/mean"]) == figures["cold/mean"]

    assert bench("--compare", report, report).endswith("\n8 same\n")


def test_a_batch_file_and_a_template(tmp_path):
    batch = tmp_path / "shapes"
    batch.write_text(
        '--conv mb1ic8ih6oc8kh3ph1n"stem"\n--pool --alg=avg_np ic8ih6kh2sh2\n--matmul 2x8x4:1x4x16\n'
    )
    lines = bench(
        "--batch", batch, "--run-once", "--no-gate", "--perf-template", "%driver% %name% %impl% %ops% %-time%"
    )
    convolution, pooling, product = (line.split(" ") for line in lines.splitlines())
    assert (convolution[:2], convolution[3]) == (["conv", "stem"], str(2 * 8 * 36 * 8 * 9))
    assert pooling[2] == "pooling"
    assert product[2].startswith("contraction_")
    assert float(product[4]) > 0


def test_what_cannot_or_need_not_run_is_skipped():
    lines = bench(
        "--matmul",
        "8x8:8x8",
        "--kernel",
        "contraction_plain,contraction_wgmma",
        "--no-vendor-kernels",
        "--skip-time",
        "100",
    )
    plain, vendor = lines.splitlines()[-2:]
    assert "skipped: faster than the skip time" in plain
    assert "skipped: " in vendor
    assert "skip time" not in vendor


def test_a_failure_keeps_the_other_results():
    process = call(
        "clarion",
        "bench",
        "--copy",
        "8",
        "--kernel",
        "abacus,auto",
        "--run-once",
        "--perf-template",
        "%axes%",
    )
    assert (process.returncode, process.stdout) == (1, "kernel=auto\n")
    assert "no kernel is named 'abacus'" in process.stderr


def test_a_model_over_one_of_its_symbols_on_every_device(tmp_path):
    model = save_model(tmp_path, "(float[n, n] x) => (float[n, n] y) { y = MatMul(x, x) }")
    text = bench(
        model, "-a", "n=4,8", "--device", "all", "--networks", "3", *QUICK, "--json", tmp_path / "report.json"
    )
    assert all(heading in text for heading in ("Latency p99", "Throughput", "Host to host"))
    results = json.loads((tmp_path / "report.json").read_text())["results"]
    assert len(results) == 2 * len(json.loads(call("clarion", "devices", "--json").stdout))
    figures = figures_of(results[1])
    assert figures["batch/operation_rate"] == pytest.approx(2 * 8**3 / figures["batch/mean"])
    assert figures["latency/p50"] <= figures["latency/p99"] <= figures["latency/maximum"]
    assert "a symbol of the inputs" in call("clarion", "bench", model, "-a", "batch=2").stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give a model"),
        (["--conv", "ic3"], "oc is missing"),
        (["--conv", "--pool", "ic3"], "one kind of descriptor"),
        (["--copy", "8", "-a", "n=1"], "no descriptor uses the axis 'n'"),
        (["--copy", "8", "-a", "n"], "not like NAME="),
        (["--copy", "8", "--perf-template", "%speed%"], "%flops%"),
        (["--copy", "8", "--timeout", "-1"], "--timeout"),
        (["--copy", "8", "--no-cold", "--no-batch"], "excludes"),
        (["--compare", "one.json"], "--compare"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_a_wrong_call_has_status_2(arguments, message):
    process = call("clarion", "bench", *arguments)
    assert (process.returncode, process.stdout) == (2, "")
    assert message in process.stderr


def test_a_missing_file_has_status_1():
    assert "absent: cannot read it" in failure_of("bench", "--batch", "absent")
