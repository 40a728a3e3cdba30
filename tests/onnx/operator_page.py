"""Prints docs/operators.md, from what the support query says of the cases in ONNX's suite."""

import collections
import re
import tempfile
from pathlib import Path

import onnx

import clarion
from tests.onnx.node_suite import load_cases

HEAD = f"""# ONNX operators

`python -m tests.onnx.operator_page` writes this page by asking the support query about each case in the test
suite of onnx {onnx.__version__} that has one node. [onnx.md](onnx.md) has the rules for all operators, and
[models.md](models.md) the results of running the suite.
"""
WANTS_INPUT = re.compile(r"its input '(.*)' must be known when the model is loaded")


def refusal_of(model, samples=None):
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, Path(folder, "model.onnx"))
        return clarion.query_onnx(Path(folder, "model.onnx"), sample_inputs=samples)[0].refusal


def is_missing(operator):
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node(operator, [], ["y"])], "bare", [], [onnx.ValueInfoProto(name="y")]
    )
    return refusal_of(onnx.helper.make_model(graph)).startswith("missing operators")


def row_of(operator, cases):
    accepted, specialising, reasons = 0, set(), set()
    for case in cases:
        (node,) = case.model.graph.node
        schema = onnx.defs.get_schema(operator, case.model.opset_import[0].version)
        inputs = dict(
            zip((port.name for port in case.model.graph.input), case.data_sets()[0][0], strict=True)
        )
        samples = {}
        while wanted := WANTS_INPUT.fullmatch(refusal := refusal_of(case.model, samples)):
            specialising.add(schema.inputs[list(node.input).index(wanted[1])].name)
            samples[wanted[1]] = inputs.pop(wanted[1])
        refusal = refusal and refusal_of(case.model, samples | inputs)
        accepted += not refusal
        reasons.add(refusal)
    counts = f"{accepted} of {len(cases)}" if cases else "no cases"
    return (
        f"| {operator} | {counts} | {', '.join(sorted(specialising))} | {'; '.join(sorted(reasons - {''}))} |"
    )


def page():
    cases = collections.defaultdict(list)
    for case in load_cases().values():
        if len(case.model.graph.node) == 1 and case.is_in_scope and case.model.opset_import[0].version >= 7:
            cases[case.model.graph.node[0].op_type].append(case)
    operators = sorted({schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain})
    missing = list(filter(is_missing, operators))
    return "\n".join(
        [
            HEAD,
            f"## Missing\n\n{', '.join(missing)}\n",
            "## Supported\n",
            "The counts leave out cases of training, of opsets before 7, and of types that are not read.",
            "A specialising input must be a constant, or [have a sample](onnx.md#specialising-inputs).\n",
            "| Operator | Cases accepted | Specialising inputs | Reasons for the others |",
            "|---|---|---|---|",
            *(row_of(operator, cases[operator]) for operator in operators if operator not in missing),
        ]
    )


if __name__ == "__main__":
    print(page())
