"""dump, the trace, verify and profile."""

import csv
import json
import re
import shlex
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import onnx
import onnxruntime
import pytest

from tests.cli.command import call, failure_of, input_arguments, parse_model, save_model

AWKWARD = '=say "hi" \\N </script><!-- &amp; 层, ü'
IMAGE = np.random.default_rng(0).normal(size=(2, 4, 6, 5)).astype(np.float32)


def output_of(*arguments):
    process = call("clarion", *arguments)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def strict_json(text):
    def refuse(constant):
        raise ValueError(constant)

    return json.loads(text, parse_constant=refuse)


def files_of(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def model(tmp_path):
    proto = parse_model("""(float[batch, 4, 6, 5] image) => (float[batch, 8, 3, 2] scores) {
        [convolution] sums = Conv<pads = [1, 1, 1, 1]>(image, weights)
        [rectifier] positive = Relu(sums)
        [pool] pooled = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(positive)
        [last] scores = Softmax<axis = 1>(pooled)
    }""")
    weights = np.random.default_rng(1).normal(size=(8, 4, 3, 3)).astype(np.float32) / 6
    proto.graph.initializer.append(onnx.numpy_helper.from_array(weights, "weights"))
    proto.graph.node[2].name = AWKWARD
    return save_model(tmp_path, proto)


@pytest.fixture
def image(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # Where outputs go by default.
    return input_arguments(tmp_path, {"image": IMAGE})


def reference(model, tensor):
    proto = onnx.load(model)
    proto.graph.output.append(onnx.helper.make_empty_tensor_value_info(tensor))
    return onnxruntime.InferenceSession(proto.SerializeToString()).run([tensor], {"image": IMAGE})[0]


class Scripts(HTMLParser):
    """The texts of a page's script elements."""

    def __init__(self, page):
        super().__init__()
        self.texts = []
        self.feed(page)

    def handle_data(self, data):
        if self.cdata_elem == "script":
            self.texts.append(data)


def test_two_dumps_are_equal_and_names_stay_text(model, image, tmp_path):
    for folder in ("first", "second"):
        output_of("dump", model, *image, "--output-dir", folder)
    files = files_of(tmp_path / "first")
    assert files == files_of(tmp_path / "second")

    program = strict_json(files["program.json"])
    assert program["passes"][0] == "passes/00_build.json"
    for graph in [program, *(strict_json(files[name]) for name in program["passes"])]:
        assert AWKWARD in [node["name"] for node in graph["nodes"]]

    drawing = subprocess.run(["dot", "-Tsvg"], input=files["program.dot"], capture_output=True, check=True)
    assert drawing.stderr == b""
    assert AWKWARD in ElementTree.fromstring(drawing.stdout).itertext()

    data, _ = Scripts(files["report.html"].decode()).texts
    assert strict_json(data)["program"] == program
    assert not re.search(rb"\b(src|href)=", files["report.html"])


def test_the_dump_tells_what_became_of_a_node(model, image, tmp_path):
    output_of("dump", model, *image, "--output-dir", tmp_path, "--disable", "chain")
    program = strict_json((tmp_path / "program.json").read_text())
    nodes = {node["name"]: node for node in program["nodes"]}
    fused, pool = nodes["rectifier"], nodes[AWKWARD]
    assert (fused["type"], fused["fused"], fused["sources"]) == (
        "convolution",
        ["relu"],
        ["convolution", "rectifier"],
    )
    assert fused["attributes"]["pads_begin"] == [1, 1]
    assert fused["users"] == [pool["id"]]
    assert pool["inputs"] == [{"node": fused["id"], "output": 0}]
    assert fused["outputs"][0]["strides"] == [240, 1, 40, 8]
    assert "depthwise" in fused["kernel"]["declined"]

    launch = program["launches"][fused["launch"]]
    assert launch["nodes"] == [fused["id"]]
    assert "kernel " in (tmp_path / launch["source"]).read_text()
    (tensor,) = [tensor for tensor in program["arena"]["tensors"] if tensor["node"] == fused["id"]]
    assert (tensor["offset"], tensor["bytes"]) == (fused["outputs"][0]["arena_offset"], 2 * 240 * 4)
    assert (tensor["first"], tensor["last"]) == (fused["launch"], pool["launch"])


def test_a_dump_spells_numbers_of_f64(tmp_path):
    model = save_model(
        tmp_path, "(double[2] x) => (double[2] y) <double tenth = {0.1}> { y = Mul(x, tenth) }"
    )
    output_of("dump", model, "--output-dir", tmp_path)
    program = strict_json((tmp_path / "program.json").read_text())
    assert program["nodes"][-1]["expression"] == "t0 = multiply(input0, 0.1)"


def test_a_dump_keeps_symbols_and_spells_infinities(tmp_path):
    model = save_model(
        tmp_path,
        """(float[n] x) => (float[m] y) <int64[2] pads = {1, 1}, float low = {-inf}> {
        padded = Pad(x, pads, low)
        y = Softmax(padded)
    }""",
    )
    output_of("dump", model, "--output-dir", tmp_path)
    program = strict_json((tmp_path / "program.json").read_text())
    assert "arena" not in program
    assert program["nodes"][0]["outputs"][0]["shape"] == ["n"]
    assert ["-inf"] in [node["attributes"].get("value") for node in program["nodes"]]


def test_the_trace_gives_tensors_in_row_major_order(model, image, tmp_path):
    text = output_of("run", model, *image, "--trace", "3", "--repeat", "2")
    assert "chaining off" in text
    record = re.search(
        r"'rectifier' f32\[2, 8, 6, 5\] by .*\n +(\d+) normal, (\d+) zero: .*\n"
        r" +minimum 0, maximum (.*?),.*\n +written to (.*)",
        text,
    )
    assert record, text
    expected = reference(model, "positive")
    assert (int(record[1]), int(record[2])) == ((expected > 0).sum(), (expected == 0).sum())
    assert float(record[3]) == pytest.approx(expected.max(), rel=1e-4)
    np.testing.assert_allclose(np.load(record[4]), expected, atol=1e-5)


def test_the_environment_traces_every_network(model, image, monkeypatch):
    monkeypatch.setenv("CLARION_TRACE", "1")
    assert re.search(
        r"'rectifier' .* enqueued in .*, finished in ", call("clarion", "verify", model, *image).stderr
    )
    monkeypatch.setenv("CLARION_TRACE", "loud")
    assert "CLARION_TRACE is 0, 1, 2 or 3, not 'loud'" in failure_of("run", model, *image)


@pytest.fixture
def overflowing(tmp_path, monkeypatch):
    """Its values are 10, 400, 640000 and 0.25; f16 ends at 65504."""
    monkeypatch.chdir(tmp_path)
    model = save_model(
        tmp_path,
        """(float[4, 4] x) => (float[4, 4] y) {
        [small] a = MatMul(x, x)
        [large] b = MatMul(a, a)
        [last] y = Softmax(b)
    }""",
    )
    return [model, *input_arguments(tmp_path, {"x": np.full((4, 4), 10, np.float32)}), "--precision", "f16"]


def test_the_trace_names_the_first_node_to_overflow(overflowing):
    message = failure_of("run", *overflowing, "--stop-at-non-finite")
    assert "node 'large': it is the first to produce values that are not finite: 16 infinite" in message


def test_verify_blames_the_precision_and_f32_cures_it(overflowing, tmp_path):
    message = failure_of("verify", *overflowing)
    assert "The values of 'large' are the first beyond the range of f16" in message
    assert "the cause is the precision" in message
    advice = shlex.split(message.partition("It is right with: ")[2])
    assert advice == ["--keep-f32", "large"]
    assert "within 0.01" in output_of("verify", *overflowing, *advice)
    assert "within 0.01" in output_of("verify", *overflowing, "--keep-f32", "lar*")
    assert "no node is named 'huge'" in failure_of("verify", *overflowing, "--keep-f32", "huge")


def test_verify_makes_up_inputs(model):
    process = call("clarion", "verify", model, "--shape", "2x4x6x5", "--reference-device", "0")
    assert process.returncode == 0, process.stderr
    assert "The input 'image' is made up: f32[2, 4, 6, 5]" in process.stderr
    assert "Output 'scores' f32[2, 8, 3, 2]: right" in process.stdout


def test_verify_against_files(model, image, tmp_path):
    scores = reference(model, "scores")
    onnx.save_tensor(onnx.numpy_helper.from_array(scores), tmp_path / "right.pb")
    np.save("flat.npy", scores.reshape(2, -1))
    np.save("scaled.npy", scores * 1.01)
    assert "within 0.0001" in output_of("verify", model, *image, "--expected", "right.pb")
    assert "within 0.02" in output_of(
        "verify", model, *image, "--expected", "scaled.npy", "--tolerance", "0.02"
    )
    assert "The plain build gives the same" in failure_of("verify", model, *image, "--expected", "scaled.npy")
    assert "1 outputs, but 2" in failure_of("verify", model, *image, *["--expected", "right.pb"] * 2)
    flat = call("clarion", "verify", model, *image, "--expected", "flat.npy")
    assert flat.returncode == 1
    assert "WRONG, the shape should be [2, 48]" in flat.stdout


def test_a_profile_agrees_in_all_its_forms(model, image, tmp_path):
    text = output_of("profile", model, *image, "--output-dir", tmp_path, "--disable", "align_channels")
    assert "chaining off" in text
    assert re.search(r"\| convolution +\| +1 \|.*FLOP/s.*B/s", text)

    profile = strict_json((tmp_path / "profile.json").read_text())
    launches = profile["launches"]
    names = [launch["name"] for launch in launches]
    assert launches[names.index("rectifier")]["operations"] == 2 * (2 * 8 * 6 * 5) * (4 * 3 * 3)
    assert profile["operation_ceiling"] > 0 < profile["bandwidth_ceiling"]

    with (tmp_path / "profile.csv").open(newline="") as file:
        header, *rows, total = csv.reader(file)
    assert header == ["op", "name", "msec"]
    assert [row[1].removeprefix("'") for row in rows] == names
    assert ["pooling", "'" + AWKWARD] in [row[:2] for row in rows]
    assert float(total[2]) == pytest.approx(
        sum(launch["alone_seconds"] for launch in launches) * 1e3, abs=1e-5
    )

    _, *events = strict_json((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [event["name"] for event in events] == names
    assert [event["ts"] for event in events] == sorted(event["ts"] for event in events)
    assert strict_json(Scripts((tmp_path / "report.html").read_text()).texts[0])["profile"] == profile


def test_a_profile_names_the_slowest_launches_and_why_a_kernel_is_plain(tmp_path):
    steps = " ".join(f"s{step + 1} = Softmax<axis = {step % 2}>(s{step})" for step in range(6))
    graph = f"(float[8, 8] s0) => (float[8, 8] y) {{ {steps} [square] y = MatMul(s6, s6) }}"
    text = output_of("profile", save_model(tmp_path, graph), "--force", "contraction_plain")
    assert re.search(r"\| square +\|[^\n]*\| contraction_\w+ +\| \w", text)
    assert re.search(r"\| contraction_tiled +\| estimated at", text)
    _, _, *rows = text[text.index("| Slowest launch") :].split("\n\n")[0].splitlines()
    shares = [float(row.split("|")[5].strip(" %")) for row in rows]
    assert len(shares) == 5
    assert shares == sorted(shares, reverse=True)


def test_every_tool_takes_a_model_with_a_loop(tmp_path):
    graph = """(float[4, 4] x) => (float[4, 4] y) <int64 most = {1000}, float limit = {5}, bool yes = {1}> {
        [before] start = Abs(x)
        grown = Loop(most, yes, start)
        <body = step (int64 i, bool on, float[4, 4] old) => (bool go, float[] new) {
            new = MatMul(old, start)
            largest = ReduceMax<keepdims = 0>(new)
            go = Less(largest, limit)
        }>
        [after] y = Neg(grown)
    }"""
    x = input_arguments(tmp_path, {"x": np.eye(4, dtype=np.float32) * 1.5})
    arguments = [save_model(tmp_path, graph), *x]
    trace = output_of("run", *arguments, "--trace", "1", "--output-dir", tmp_path)
    launches = re.findall(r"^(\d+) '(.*)' .* by (\w+)", trace, re.MULTILINE)
    assert [int(launch[0]) for launch in launches] == list(range(len(launches)))
    assert sum(launch[2].startswith("contraction") for launch in launches) == 3

    assert re.search(r"\| matmul +\| +3 \|", output_of("profile", *arguments, "--output-dir", tmp_path))
    profiles = [strict_json(file.read_text()) for file in tmp_path.rglob("profile.json")]
    assert sum(launch["count"] for profile in profiles for launch in profile["launches"]) == len(launches)
    assert "within 0.0001" in output_of("verify", *arguments)
    assert float(output_of("bench", *arguments, "--run-once", "--perf-template", "%time%")) > 0
