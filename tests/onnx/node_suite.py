"""Runs the node cases of ONNX's own test suite through `clarion.backend`, at the suite's tolerances.

python -m tests.onnx.node_suite [--shard INDEX/COUNT] [PART_OF_NAME...] counts the passes on CLARION_DEVICE.
"""

import argparse
import collections
import functools
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner

import clarion
import clarion.backend

EXCLUDED_NAMES = re.compile(r"training|bernoulli|image_decoder|tfidf|(?<!reverse)sequence")
TYPES = {
    onnx.TensorProto.DataType.Value(name)
    for name in ["FLOAT16", "FLOAT", "DOUBLE", "BOOL"]
    + [f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
}
REFUSALS = (clarion.Status.UNSUPPORTED, clarion.Status.NEEDS_SAMPLES)


@dataclass
class Case:
    source: onnx.backend.test.case.test_case.TestCase

    @functools.cached_property
    def model(self):
        return self.source.model or onnx.load(Path(self.source.model_dir, "model.onnx"))

    @property
    def is_in_scope(self):
        graph = self.model.graph
        return (
            not EXCLUDED_NAMES.search(self.source.name)
            and all(node.domain in ("", "ai.onnx") for node in graph.node)
            and all(port.type.tensor_type.elem_type in TYPES for port in [*graph.input, *graph.output])
        )

    def data_sets(self):
        """Pairs of inputs and expected outputs."""
        if self.source.data_sets:
            return [[list(map(_array, part)) for part in data_set] for data_set in self.source.data_sets]
        return [
            [_arrays_in(folder, kind) for kind in ("input", "output")]
            for folder in sorted(Path(self.source.model_dir).glob("test_data_set_*"))
        ]

    def check(self):
        prepared = clarion.backend.prepare(self.model, poison_memory=True)
        for inputs, expected in self.data_sets():
            Runner.assert_similar_outputs(expected, prepared.run(inputs), self.source.rtol, self.source.atol)


def _array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def _arrays_in(folder, kind):
    count = len(list(folder.glob(f"{kind}_*.pb")))
    return [_array(onnx.load_tensor(folder / f"{kind}_{index}.pb")) for index in range(count)]


@functools.cache
def load_cases():
    return {source.name: Case(source) for source in load_model_tests(kind="node")}


def outcome_of(case):
    """A verdict, and its reason."""
    try:
        case.check()
    except clarion.Error as error:
        return "refused" if error.status in REFUSALS else "failed", str(error).split("model.onnx: ")[-1]
    except AssertionError as error:
        return "wrong", str(error)
    return "passed", ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shard", default="0/1")
    parser.add_argument("parts", nargs="*", default=[""])
    arguments = parser.parse_args()
    index, count = map(int, arguments.shard.split("/"))
    cases = sorted(item for item in load_cases().items() if any(part in item[0] for part in arguments.parts))
    verdicts = collections.Counter()
    for name, case in cases[index::count]:
        if case.is_in_scope:
            verdict, reason = outcome_of(case)
            verdicts[verdict] += 1
            if reason:
                print(f"{name} {verdict}: {' '.join(reason.split())[:300]}", flush=True)
    print(f"onnx {onnx.__version__} on {clarion.Engine().device.name}: {dict(verdicts)}")


if __name__ == "__main__":
    main()
