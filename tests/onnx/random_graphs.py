"""Grows random ONNX graphs. ONNX Runtime runs each node as it is added, at two values of the symbols.

So the generator needs no shape rules: a node that ONNX Runtime rejects is dropped, and an axis is known to be
symbolic by its two sizes.
"""

import random
from dataclasses import dataclass

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from tests.onnx.reference import reference_session

SYMBOLS = [{"batch": 2, "height": 7}, {"batch": 3, "height": 10}]
LARGEST_TENSOR = 40_000
ERRORS = onnxruntime.capi.onnxruntime_pybind11_state


@dataclass
class Value:
    name: str
    # One for each entry of SYMBOLS.
    arrays: list[np.ndarray]

    @property
    def shape(self):
        """None stands for a symbolic size."""
        return [a if a == b else None for a, b in zip(*(array.shape for array in self.arrays), strict=True)]


class UnsuitableError(Exception):
    """The rule does not apply to this value."""


def model_of(nodes, inputs, outputs, constants):
    graph = helper.make_graph(
        nodes, "random", inputs, [onnx.ValueInfoProto(name=name) for name in outputs], constants
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)


class RandomGraph:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.generator = np.random.default_rng(seed)
        self.nodes = []
        self.constants = {}
        self.shape = ["batch", self.pick(3, 8, 16, 17), "height", self.pick(5, 8, 13)]
        self.input = Value(
            "x", [self.noise([sizes.get(size, size) for size in self.shape]) for sizes in SYMBOLS]
        )
        self.values = [self.input]
        self.serial = 0
        count = self.random.randint(5, 37)
        while len(self.nodes) < count:
            self.grow()
        used = {name for node in self.nodes for name in node.input}
        self.outputs = [
            value for value in self.values[1:] if value.name not in used or self.random.random() < 0.1
        ]

    def model(self):
        port = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, self.shape)
        return model_of(self.nodes, [port], [value.name for value in self.outputs], self.constants.values())

    def pick(self, *choices):
        return self.random.choice(choices)

    def noise(self, shape):
        return np.asarray(self.generator.standard_normal(shape), np.float32)

    def weights(self, *shape):
        if None in shape:
            raise UnsuitableError
        return self.noise(shape) / np.float32(np.sqrt(np.prod(shape[1:])))

    def axis(self, value):
        if not value.shape:
            raise UnsuitableError
        return self.random.randrange(-len(value.shape), len(value.shape))

    def add(self, operator, *inputs, outputs=1, **attributes):
        """Adds a node, and gives its first output. Inputs that are no values become constants."""
        self.serial += 1
        names = []
        for given in inputs:
            names.append(given.name if isinstance(given, Value) else f"c{self.serial}_{len(names)}")
            if not isinstance(given, Value):
                self.constants[names[-1]] = numpy_helper.from_array(np.asarray(given), names[-1])
        results = [f"v{self.serial}_{index}" for index in range(outputs)]
        node = helper.make_node(operator, names, results, **attributes)
        values = {given.name: given for given in inputs if isinstance(given, Value)}
        ports = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.arrays[0].dtype), None)
            for name, value in values.items()
        ]
        constants = [self.constants[name] for name in names if name not in values]
        session = reference_session(model_of([node], ports, results[:1], constants).SerializeToString())
        arrays = [
            session.run(None, {name: value.arrays[run] for name, value in values.items()})[0]
            for run in range(len(SYMBOLS))
        ]
        self.nodes.append(node)
        return Value(results[0], arrays)

    def grow(self):
        before = len(self.nodes)
        try:
            value = self.random.choice(RULES)(self, self.random.choice(self.values[-4:]))
        except (UnsuitableError, ERRORS.Fail, ERRORS.InvalidArgument, ERRORS.RuntimeException):
            value = None
        # Values that have collapsed or exploded would hide errors, or magnify rounding.
        if value and all(
            array.ndim <= 6 and 1 < array.size < LARGEST_TENSOR and 0.05 < array.std() < 20
            for array in value.arrays
        ):
            self.values.append(value)
        else:
            del self.nodes[before:]


def spatial_rank(value):
    if not 3 <= len(value.shape) <= 5 or value.shape[1] is None:
        raise UnsuitableError
    return len(value.shape) - 2


def window(graph, value):
    kernel = [graph.pick(1, 2, 3) for _ in range(spatial_rank(value))]
    # Where a window is larger than its image, runtimes give an empty result or one of padding.
    if any(min(array.shape[2:]) < 3 for array in value.arrays):
        raise UnsuitableError
    return {
        "kernel_shape": kernel,
        "strides": [graph.pick(1, 1, 2) for _ in kernel],
        "pads": [graph.random.randrange(size) for size in 2 * kernel],
    }


def activation(graph, value):
    return graph.add(
        graph.pick("Relu", "Tanh", "Sigmoid", "Gelu", "Elu", "HardSwish", "Softplus", "Abs", "Mish"), value
    )


def scale(graph, value):
    shape = [graph.pick(1, size or 1) for size in value.shape][graph.pick(0, 1, 2) :]
    return graph.add(graph.pick("Add", "Mul", "Sub", "PRelu"), value, graph.noise(shape))


def combine(graph, value):
    return graph.add(graph.pick("Add", "Mul", "Max"), value, graph.random.choice(graph.values))


def choose(graph, value):
    mask = graph.add("Greater", value, np.float32(0.3))
    return graph.add("Where", mask, graph.random.choice(graph.values), value)


def convolve(graph, value):
    options = window(graph, value)
    groups = graph.pick(1, 1, value.shape[1])
    outputs = graph.pick(5, 8, 16) if groups == 1 else groups
    weights = graph.weights(outputs, value.shape[1] // groups, *options["kernel_shape"])
    return graph.add("Conv", value, weights, graph.noise([outputs]), group=groups, **options)


def convolve_transposed(graph, value):
    options = window(graph, value)
    return graph.add(
        "ConvTranspose",
        value,
        graph.weights(value.shape[1], graph.pick(3, 8), *options["kernel_shape"]),
        **options,
    )


def pool(graph, value):
    return graph.add(graph.pick("MaxPool", "AveragePool"), value, **window(graph, value))


def multiply(graph, value):
    graph.axis(value)
    return graph.add("MatMul", value, graph.weights(graph.pick(7, 16, 33), value.shape[-1]).T.copy())


def attend(graph, value):
    if len(value.shape) < 2:
        raise UnsuitableError
    *leading, rows, columns = range(len(value.shape))
    bounded = graph.add("Tanh", value)
    scores = graph.add("MatMul", bounded, graph.add("Transpose", bounded, perm=[*leading, columns, rows]))
    return graph.add("MatMul", graph.add("Softmax", scores), value)


def reduce(graph, value):
    return graph.add(
        graph.pick("ReduceMean", "ReduceMax", "ReduceSum", "ReduceL2"),
        value,
        [graph.axis(value)],
        keepdims=graph.pick(0, 1),
    )


def normalize(graph, value):
    axis = graph.axis(value)
    if graph.pick(True, False):
        return graph.add(graph.pick("Softmax", "LogSoftmax"), value, axis=axis)
    return graph.add("LayerNormalization", value, graph.weights(value.shape[-1]), epsilon=0.1)


def transpose(graph, value):
    return graph.add("Transpose", value, perm=graph.random.sample(range(len(value.shape)), len(value.shape)))


def reshape(graph, value):
    return graph.add(
        "Reshape",
        value,
        graph.pick([0, -1], [0, 0, -1], [-1, 2, 4], [0, 2, -1, 1], [0, -1, value.shape[-1] or 1]),
    )


def cut(graph, value):
    start, end, step = graph.pick((1, 2**63 - 1, 1), (0, -1, 2), (-1, -(2**63), -1), (-4, 9, 1))
    return graph.add("Slice", value, [start], [end], [graph.axis(value)], [step])


def join(graph, value):
    return graph.add("Concat", value, graph.random.choice(graph.values[-3:]), axis=graph.axis(value))


def expand(graph, value):
    return graph.add("Expand", value, graph.add("Shape", graph.random.choice(graph.values)))


def pad(graph, value):
    pads = [graph.pick(0, 0, 1) for _ in 2 * value.shape]
    mode = graph.pick("constant", "edge", "reflect")
    # ONNX Runtime refuses to reflect an axis of one element, or gives zeros. Another test asks NumPy instead.
    sizes = 2 * np.min([array.shape for array in value.arrays], axis=0).tolist()
    if mode == "reflect" and (1, 1) in zip(pads, sizes, strict=True):
        raise UnsuitableError
    return graph.add("Pad", value, pads, mode=mode)


def gather(graph, value):
    return graph.add("Gather", value, graph.pick(-1, [1, -2, 0], [[0, 1], [-1, 0]]), axis=graph.axis(value))


def resize(graph, value):
    scales = np.float32([1, 1, *(graph.pick(1, 2, 1.5) for _ in range(spatial_rank(value)))])
    if len(scales) != 4:
        raise UnsuitableError
    return graph.add("Resize", value, np.float32([]), scales, mode=graph.pick("nearest", "linear", "cubic"))


def rank(graph, value):
    return graph.add("TopK", value, [2], axis=graph.axis(value), largest=graph.pick(0, 1), outputs=2)


def accumulate(graph, value):
    return graph.add("CumSum", value, graph.axis(value), reverse=graph.pick(0, 1), exclusive=graph.pick(0, 1))


def scatter(graph, value):
    return graph.add(
        "ScatterND",
        value,
        [[-1], [0]],
        graph.add("Gather", value, [0, 0]),
        reduction=graph.pick("none", "add"),
    )


def recur(graph, value):
    if len(value.shape) != 3:
        raise UnsuitableError
    operator, gates = graph.pick(("LSTM", 4), ("GRU", 3))
    weights = [graph.weights(5 * gates, size)[None] for size in (value.shape[2], 5)]
    return graph.add(operator, value, *weights, hidden_size=5, direction=graph.pick("forward", "reverse"))


RULES = [
    *(activation, scale, combine, convolve, multiply, transpose) * 2,
    *(choose, convolve_transposed, pool, attend, reduce, normalize, reshape, cut, join, expand, pad, gather),
    *(resize, rank, accumulate, scatter, recur),
]
