"""Llama's architecture with seeded weights, in the graph that ONNX Runtime GenAI's builder writes for it."""

import json
import math
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import onnx
from onnx import helper

Array = np.ndarray[Any, Any]
EPSILON = 1e-5
BLOCK = 32


class Sizes(NamedTuple):
    layers: int
    width: int
    heads: int
    key_heads: int
    inner_width: int
    vocabulary: int
    context: int
    # The embeddings are the weights of the logits.
    is_tied: bool

    @property
    def head_width(self) -> int:
        return self.width // self.heads


SIZES = {
    "tiny": Sizes(2, 128, 4, 2, 256, 300, 1024, True),
    "360M": Sizes(32, 960, 15, 5, 2560, 49152, 8192, True),
    "1B": Sizes(16, 2048, 32, 8, 8192, 128256, 8192, True),
    "8B": Sizes(32, 4096, 32, 8, 14336, 128256, 8192, False),
}


class Decoder:
    """Writes a folder for `clarion.LanguageModel`. `weights` holds its tensors by name."""

    def __init__(self, folder: Path, sizes: Sizes, dtype: str = "float16", is_4_bit: bool = False) -> None:
        self.sizes, self.dtype, self.is_4_bit = sizes, np.dtype(dtype), is_4_bit
        self.weights: dict[str, Array] = {}
        self._random = np.random.default_rng(0)
        self._normal = (self._random.standard_normal(1_000_003, np.float32) / math.sqrt(sizes.width)).astype(
            dtype
        )
        self._levels = self._random.integers(1, 16, (1_000_003, 2), np.uint8) @ np.array([1, 16], np.uint8)
        self._nodes: list[onnx.NodeProto] = []
        folder.mkdir(parents=True, exist_ok=True)
        inputs, outputs = self._build()
        with (folder / "model.onnx.data").open("wb") as file:
            tensors = [_stored(name, values, file) for name, values in self.weights.items()]
        graph = helper.make_graph(self._nodes, "decoder", inputs, outputs, tensors)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), folder / "model.onnx")
        (folder / "config.json").write_text(json.dumps({"max_position_embeddings": sizes.context}))

    def _add(self, operator: str, inputs: list[str], outputs: int = 1, **attributes: Any) -> Any:
        names = [f"{len(self._nodes)}.{index}" for index in range(outputs)]
        is_standard = onnx.defs.has(operator) or operator == "SimplifiedLayerNormalization"
        self._nodes.append(
            helper.make_node(
                operator, inputs, names, domain="" if is_standard else "com.microsoft", **attributes
            )
        )
        return names if outputs > 1 else names[0]

    def _keep(self, name: str, values: Array) -> str:
        self.weights[name] = values
        return name

    def _drawn(self, pool: Array, *shape: int) -> Array:
        """Repeats a pool of a prime length, which is far quicker than drawing billions of numbers."""
        return np.resize(np.roll(pool, self._random.integers(len(pool))), shape)

    def _scale(self, name: str) -> str:
        return self._keep(name, self._random.uniform(0.8, 1.2, self.sizes.width).astype(self.dtype))

    def _project(self, name: str, data: str, depth: int, columns: int) -> Any:
        if not self.is_4_bit:
            return self._add("MatMul", [data, self._keep(name, self._drawn(self._normal, depth, columns))])
        if name not in self.weights:
            self._quantize(name, depth, columns)
        return self._add(
            "MatMulNBits", [data, name, f"{name}.scales"], K=depth, N=columns, bits=4, block_size=BLOCK
        )

    def _quantize(self, name: str, depth: int, columns: int) -> None:
        self._keep(name, self._drawn(self._levels, columns, depth // BLOCK, BLOCK // 2))
        self._keep(f"{name}.scales", self._drawn(self._normal / 4, columns, depth // BLOCK))

    def _embed(self) -> Any:
        width, vocabulary = self.sizes.width, self.sizes.vocabulary
        if not (self.is_4_bit and self.sizes.is_tied):
            return self._add(
                "Gather",
                [self._keep("embeddings", self._drawn(self._normal, vocabulary, width)), "input_ids"],
            )
        self._quantize("head", width, vocabulary)
        levels = self._add("Reshape", ["head", self._keep("lines", np.array([vocabulary, width // 2]))])
        return self._add(
            "GatherBlockQuantized", [levels, "input_ids", "head.scales"], bits=4, block_size=BLOCK
        )

    def _add_and_normalize(self, name: str, stream: str, update: str) -> tuple[str, str]:
        results = self._add(
            "SkipSimplifiedLayerNormalization", [stream, update, self._scale(name)], 4, epsilon=EPSILON
        )
        self._nodes[-1].output[1:3] = ["", ""]
        return results[0], results[3]

    def _build(self) -> tuple[list[onnx.ValueInfoProto], list[onnx.ValueInfoProto]]:
        layers, width, heads, key_heads, inner_width, vocabulary, context, is_tied = self.sizes
        head_width = self.sizes.head_width
        real, integer = helper.np_dtype_to_tensor_dtype(self.dtype), onnx.TensorProto.INT64
        port = helper.make_tensor_value_info
        inputs = [
            port("input_ids", integer, ["batch", "length"]),
            port("attention_mask", integer, ["batch", "total"]),
        ]
        outputs = [port("logits", real, ["batch", "length", vocabulary])]

        one = self._keep("one", np.array([1]))
        last = self._add("Sub", [self._add("ReduceSum", ["attention_mask", one], keepdims=0), one])
        total = self._add("Gather", [self._add("Shape", ["attention_mask"]), self._keep("axis", np.array(1))])
        lengths = [self._add("Cast", [each], to=onnx.TensorProto.INT32) for each in (last, total)]
        angles = np.outer(np.arange(context), 500000.0 ** (-np.arange(0, head_width, 2) / head_width))
        tables = [self._keep(wave.__name__, wave(angles).astype(self.dtype)) for wave in (np.cos, np.sin)]

        stream = self._embed()
        data = self._add("SimplifiedLayerNormalization", [stream, self._scale("0.norm")], epsilon=EPSILON)
        for layer in range(layers):
            past, present = (
                [f"{stem}.{layer}.{part}" for part in ("key", "value")]
                for stem in ("past_key_values", "present")
            )
            inputs += [port(name, real, ["batch", key_heads, "past", "kv_cache_dim"]) for name in past]
            outputs += [port(name, real, ["batch", key_heads, "total", "kv_cache_dim"]) for name in present]
            packed = self._project(f"{layer}.qkv", data, width, (heads + 2 * key_heads) * head_width)
            data = self._add(
                "GroupQueryAttention",
                [packed, "", "", *past, *lengths, *tables],
                num_heads=heads,
                kv_num_heads=key_heads,
                do_rotary=1,
            )
            self._nodes[-1].output.extend(present)
            data, stream = self._add_and_normalize(
                f"{layer}.inner_norm", stream, self._project(f"{layer}.out", data, width, width)
            )
            gate, up = (self._project(f"{layer}.{name}", data, width, inner_width) for name in ("gate", "up"))
            data = self._add("Mul", [self._add("Mul", [gate, self._add("Sigmoid", [gate])]), up])
            data, stream = self._add_and_normalize(
                f"{layer + 1}.norm", stream, self._project(f"{layer}.down", data, inner_width, width)
            )
        if is_tied and not self.is_4_bit:
            self._add("MatMul", [data, self._add("Transpose", ["embeddings"], perm=[1, 0])])
        else:
            self._project("head", data, width, vocabulary)
        self._nodes[-1].output[0] = "logits"
        return inputs, outputs


def _stored(name: str, values: Array, file: BinaryIO) -> onnx.TensorProto:
    if values.dtype == np.int64:
        return onnx.numpy_helper.from_array(values, name)
    tensor = onnx.TensorProto(
        name=name, data_type=helper.np_dtype_to_tensor_dtype(values.dtype), dims=values.shape
    )
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in {"location": "model.onnx.data", "offset": file.tell(), "length": values.nbytes}.items():
        tensor.external_data.add(key=key, value=str(value))
    file.write(values.data)
    return tensor
