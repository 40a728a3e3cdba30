"""Runs one fuzzer. Its corpus is seeded on first use, and kept with its findings in the build folder.

Usage: python -m tests.fuzz.run build/sanitize/bin/clarion_fuzz_onnx SECONDS [flags of libFuzzer]
"""

import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx

LARGEST_INPUT = 4096


def onnx_seeds():
    """The smallest of ONNX's test models for each set of operators and attributes."""
    files = sorted((Path(onnx.__file__).parent / "backend/test/data").glob("*/*/model.onnx"))
    seeds = {}
    for content in sorted((file.read_bytes() for file in files), key=len):
        nodes = onnx.load_from_string(content).graph.node
        key = frozenset((node.op_type, *(each.name for each in node.attribute)) for node in nodes)
        seeds.setdefault(key, content)
    return [content for content in seeds.values() if len(content) <= LARGEST_INPUT]


def npy_seeds():
    for version in ((1, 0), (3, 0)):
        for dtype in ("<f4", ">f8", "<f2", ">i8", "u1", "?"):
            file = io.BytesIO()
            np.lib.format.write_array(file, np.arange(6).astype(dtype).reshape(3, 2).T, version)
            yield file.getvalue()


def custom_layers_seeds():
    yield b"""<CustomLayer name="Leaky" type="SimpleGPU" version="1">
        <Kernel entry="leaky"><Source filename="kernel.cl"/>
            <Define name="SLOPE" type="float[]" param="slope" default="0.1"/></Kernel>
        <Buffers><Tensor arg-index="0" type="input" port-index="0" format="BYXF"/>
            <Tensor arg-index="1" type="output" port-index="0"/><Data arg-index="2" name="w"/></Buffers>
        <CompilerOptions options="-cl-mad-enable"/>
        <WorkSizes global="(X + 7) / 8 * 8, max(Y % 3, 1), B * F - 1" local="8,1,1" dim="input 0"/>
    </CustomLayer>"""


def batch_file_seeds():
    yield b'def\n--conv --dt=f32,f16 --mb=1:2 --dir=FWD_D g2mb1ic4ih24oc8oh12kh7sh2ph3dh0n"stem" # note'
    yield b"csv\n--pool --alg=avg_p --zeros=0:1:0.5 ic8id6kd2\\\nsd2 --reset --batch=shapes"
    yield b"%prb% %-Gflops% %%\n--axis=n[pow2]=2:3 --matmul 8x{n}x32:1x32x16 --copy {n}x3"
    summaries = {"cold/mean": {"value": 1e-3}, "cold/noise": {"value": 0.01}}
    result = {"benchmark": "copy 8", "device": "CPU", "axes": {"n": 1}, "summaries": summaries}
    yield b"\n" + json.dumps({"format": 1, "results": [result]}).encode()


SEEDS = {
    "batch_file": batch_file_seeds,
    "custom_layers": custom_layers_seeds,
    "npy": npy_seeds,
    "onnx": onnx_seeds,
    "saved_program": onnx_seeds,
}


def main(fuzzer, seconds, *flags):
    name = Path(fuzzer).name.removeprefix("clarion_fuzz_")
    corpus = Path(fuzzer).parents[1] / "corpus" / name
    if not corpus.exists():
        corpus.mkdir(parents=True)
        for index, content in enumerate(SEEDS[name]()):
            (corpus / f"seed_{index}").write_bytes(content)
        if name == "saved_program":
            subprocess.run([Path(fuzzer).with_name("clarion_save_seeds"), corpus], check=True)
    limits = [f"-max_total_time={seconds}", f"-max_len={LARGEST_INPUT}"]
    command = [fuzzer, corpus, *limits, f"-artifact_prefix={corpus}-", *flags]
    return subprocess.run(command, check=False).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
