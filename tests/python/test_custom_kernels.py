"""Kernels of the user's own, added in code or matched to ONNX nodes by an XML file."""

import numpy as np
import onnx.parser
import pytest

import clarion
from tests.cli.command import save_model

RANDOM = np.random.default_rng(0)
X = RANDOM.integers(-9, 9, (2, 3, 4, 5)).astype(np.float32)

# It knows nothing of any format but what the macros say.
STRIDED = """
kernel void affine(global const INPUT0_TYPE* x, global const float* shifts, global OUTPUT0_TYPE* y) {
    const int at[] = {get_global_id(2) / INPUT0_DIMS[1], get_global_id(2) % INPUT0_DIMS[1],
                      get_global_id(1), get_global_id(0)};
    if (at[3] >= OUTPUT0_DIMS[3] || GLOBAL_WORKSIZE[0] % LOCAL_WORKSIZE[0] != 0 || NUM_INPUTS != 2) return;
    int from = INPUT0_OFFSET, to = OUTPUT0_OFFSET;
    for (int axis = 0; axis < INPUT0_DIMS_SIZE; ++axis) {
        from += (at[axis] + INPUT0_LOWER_PADDING[axis]) * INPUT0_PITCHES[axis];
        to += at[axis] * OUTPUT0_PITCHES[axis];
    }
#if defined(INPUT0_FORMAT_BYXF) && defined(OUTPUT0_FORMAT_YXFB)
    y[to] = SIGN x[from] * FACTORS[at[1]] + shifts[at[0]] + BIAS;
#endif
}
"""
LAYERS = """
<CustomLayer name="Affine" type="SimpleGPU" version="1">
  <Kernel entry="affine">
    <Source filename="affine.cl"/>
    <Define name="FACTORS" type="float[]" param="factors"/>
    <Define name="BIAS" type="int" param="bias" default="7"/>
  </Kernel>
  <Buffers>
    <Tensor arg-index="0" type="input" port-index="0" format="BYXF"/>
    <Data arg-index="1" name="shifts"/>
    <Tensor arg-index="2" type="output" port-index="0" format="YXFB"/>
  </Buffers>
  <CompilerOptions options="-DSIGN=-"/>
  <WorkSizes global="(X + 3) / 4 * 4, Y, B * F" local="4, 1, 1"/>
</CustomLayer>
"""
ATTRIBUTES = "factors = [1.0, 0.5, 2.0], shifts = float[2] {10, 20}"


def affine(x, bias):
    return -x * np.reshape([1, 0.5, 2], (3, 1, 1)) + np.reshape([10, 20], (2, 1, 1, 1)) + bias


def load(folder, nodes):
    (folder / "affine.cl").write_text(STRIDED)
    (folder / "layers.xml").write_text(LAYERS)
    header = '<ir_version: 10, opset_import: ["": 17, "mine": 1]>'
    model = onnx.parser.parse_model(
        f"{header} graph (float[n, 3, 4, 5] x) => (float[n, 6, 4, 5] y) {{ {nodes} }}"
    )
    return clarion.load_onnx(save_model(folder, model), custom_layers=folder / "layers.xml")


TWICE = f"""a = Relu(x)
            b = mine.Affine<{ATTRIBUTES}>(a)
            c = mine.Affine<{ATTRIBUTES}, bias = 1>(b)
            d = Neg(c)
            y = Concat<axis = 1>(b, d)"""


@pytest.mark.parametrize("options", [{}, {"precision": "f16", "queue": "out_of_order"}])
def test_a_layer_from_xml_runs_between_other_nodes(engine, tmp_path, options):
    path, topology = tmp_path / "saved", load(tmp_path, TWICE)
    clarion.save_program(path, engine, topology, shapes={"x": X.shape}, poison_memory=True, **options)
    (tmp_path / "affine.cl").unlink()
    first = affine(np.maximum(X, 0), 7)
    result = clarion.Network(clarion.Program.load(path, engine)).run(x=X)["y"]
    np.testing.assert_array_equal(result, np.concatenate([first, -affine(first, 1)], 1))


def test_what_a_layer_lacks_is_named(engine, tmp_path):
    with pytest.raises(clarion.Error, match=r"'b'.*needs constant sizes"):
        clarion.Program(engine, load(tmp_path, TWICE))
    with pytest.raises(clarion.Error, match="the attribute 'factors' is missing"):
        load(tmp_path, "y = mine.Affine(x)")
    with pytest.raises(clarion.Error, match="cannot stand in a macro"):
        load(tmp_path, f'y = mine.Affine<{ATTRIBUTES}, bias = "1; return">(x)')


SPLIT = """
kernel void split(global const float* x, global int* whole, global float* rest) {
    const size_t index = get_global_id(0);
    whole[index] = (int)floor(x[index]);
    rest[index] = x[index] - floor(x[index]);
}
"""


def splitting(source=SPLIT, **fields):
    topology = clarion.Topology()
    tail = topology.add("slice", topology.input("x", np.float32, ["n"]), start=1, count="n - 1")
    fields = {"entry_point": "split", "outputs": ["i32[n - 1]", "f32[n - 1]"], **fields}
    whole = topology.add("custom_kernel", tail, name="mine", source=source, **fields)
    topology.add_output("whole", whole)
    topology.add_output("rest", topology.apply("negate", clarion.Value(whole.node, 1)))
    return topology


@pytest.mark.parametrize("memory", ["buffer", "svm"])
def test_a_kernel_in_code_has_several_outputs_and_run_time_sizes(memory):
    network = clarion.Network(clarion.Program(clarion.Engine(memory=memory), splitting()))
    for size in (5, 1, 300):
        x = RANDOM.integers(-99, 99, size) / 4
        results = network.run(x=x)
        np.testing.assert_array_equal(results["whole"], np.floor(x[1:]).astype(np.int32), strict=True)
        np.testing.assert_array_equal(results["rest"], -(x[1:] % 1))


def test_a_wrong_kernel_is_named(engine):
    def run(topology):
        clarion.Network(clarion.Program(engine, topology)).run(x=np.ones(6))

    with pytest.raises(clarion.Error, match="undeclared identifier 'flooor'") as caught:
        run(splitting(SPLIT.replace("(int)floor", "flooor + ")))
    assert (caught.value.status, caught.value.node) == (clarion.Status.BUILD_FAILED, "mine")
    with pytest.raises(clarion.Error, match=r"'mine'.*entry point"):
        run(splitting(entry_point="spilt"))
    with pytest.raises(clarion.Error, match=r"'mine'.*has 3 parameters, but is given 2"):
        run(splitting(arguments=["output0", "output1"]))
    with pytest.raises(clarion.Error, match=r"'mine'.*no multiple of the local size"):
        run(splitting(local_size=[4]))
    with pytest.raises(clarion.Error, match="'input' is not like 'input0'"):
        splitting(arguments=["input"])


@pytest.mark.parametrize(("tensor", "sizes"), [("output", [1, 5, 3]), ("input,0", [5, 3, 2])])
def test_the_letters_of_a_tensor_with_three_axes(engine, tmp_path, tensor, sizes):
    (tmp_path / "sizes.cl").write_text("""kernel void sizes(global float* y) {
        if (get_global_id(0) + get_global_id(1) + get_global_id(2) == 0)
            for (int axis = 0; axis < 3; ++axis) y[axis] = get_global_size(axis);
    }""")
    (tmp_path / "layers.xml").write_text(f"""<CustomLayer name="Relu" type="SimpleGPU" version="1">
        <Kernel entry="sizes"><Source filename="sizes.cl"/></Kernel>
        <Buffers><Tensor arg-index="0" type="output" port-index="0"/></Buffers>
        <WorkSizes dim="{tensor}" global="X, Y, F"/>
    </CustomLayer>""")
    model = save_model(tmp_path, "(float[2, 3, 5] x) => (float[2, 3, 5] y) { y = Relu(x) }")
    program = clarion.Program(engine, clarion.load_onnx(model, custom_layers=tmp_path / "layers.xml"))
    assert clarion.Network(program).run(x=np.zeros((2, 3, 5)))["y"][0, 0, :3].tolist() == sizes
