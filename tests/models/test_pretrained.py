"""What the corpus does not show of pretrained transformers: generation, 8-bit weights and many shapes."""

import numpy as np
import onnxruntime
import pytest

import clarion
from benchmarks import inputs
from benchmarks.accuracy import TOLERANCES, worst_error
from tests.models.sources import exported, published
from tests.onnx.reference import engine, network_of, reference_session

pytestmark = pytest.mark.slow


def published_minilm(name="model"):
    return published("Xenova/all-MiniLM-L6-v2", f"onnx/{name}.onnx")


def sentences(count, length):
    batch = inputs.batch_of(inputs.sentence(length), count)
    return batch | {"token_type_ids": np.zeros_like(batch["input_ids"])}


@pytest.mark.parametrize("exporter", ["torchscript", "dynamo"])
def test_gpt2_generates_the_same_tokens_with_its_cache_on_the_device(exporter):
    path = exported("gpt2", exporter)
    session, network = reference_session(path), network_of(clarion.load_onnx(path))
    cache = {f"past_{index}": np.zeros((1, 12, 0, 64), np.float32) for index in range(24)}
    for name, empty in cache.items():
        network.set_input(name, empty)
    tokens = np.int64([[464, 3139, 286, 4881, 318]])
    errors = []
    for _ in range(32):
        reference, *present = session.run(None, {"tokens": tokens, **cache})
        cache = dict(zip(cache, present, strict=True))
        network.set_input("tokens", tokens)
        network.execute().wait()
        for name in cache:
            network.set_input(name, network.output(name.replace("past", "present")))
        logits = network.output("logits").read()
        errors.append(worst_error(logits, reference))
        tokens = logits.argmax(1, keepdims=True)
        assert tokens == reference.argmax()
    print(f"{path.name}, logits: {max(errors):.1e}")
    assert max(errors) <= TOLERANCES["f32"]


def test_the_quantised_minilm_gives_the_same_embeddings_from_8_bit_weights():
    path, batch = published_minilm("model_quantized"), sentences(4, 24)

    def embeddings(states):
        sums = (states * batch["attention_mask"][..., None]).sum(1)
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)

    before = engine().statistics.allocated_bytes
    network = network_of(clarion.load_onnx(path))
    assert engine().statistics.allocated_bytes - before < 1.1 * path.stat().st_size
    reference = embeddings(reference_session(path).run(None, batch)[0])
    cosine = (embeddings(*network.run(batch).values()) * reference).sum(1).min()
    own_cosine = (embeddings(onnxruntime.InferenceSession(path).run(None, batch)[0]) * reference).sum(1).min()
    print(f"cosine {cosine:.5f}; ONNX Runtime with and without optimisations {own_cosine:.5f}")
    assert cosine >= min(0.999, own_cosine)


@pytest.mark.parametrize(
    ("model", "batch", "norms_left"),
    [
        # Its norms stay for their residuals.
        ("bert", inputs.batch_of(inputs.sentence(16), 2), 25),
        ("vit", inputs.batch_of(inputs.image(3, 224, 224), 1), 1),
    ],
    ids=["bert", "vit"],
)
def test_trained_layer_norms_may_join_their_matmuls_in_f16(model, batch, norms_left):
    """Unlike seeded ones, their rows have means and a few huge channels."""
    path = exported(model, "torchscript")
    options = {"precision": "f16", "forced_kernels": ["contraction_emulated"]}
    program = clarion.Program(engine(), clarion.load_onnx(path), **options)
    assert sum(node.primitive == "normalize" for node in program.nodes) == norms_left
    (result,) = clarion.Network(program).run(batch).values()
    error = worst_error(result, reference_session(path).run(None, batch)[0])
    print(f"{model}: {error:.1e}")
    assert error <= TOLERANCES["f16"]


def test_minilm_takes_new_shapes_with_no_build_and_no_growth():
    network = network_of(clarion.load_onnx(published_minilm()))

    def run(count, length):
        (states,) = network.run(sentences(count, length)).values()
        assert states.shape == (count, length, 384)
        assert np.isfinite(states).all()

    run(5, 40)
    warm = engine().statistics
    for count, length in np.ndindex(5, 20):
        run(count + 1, 2 * length + 2)
    # The last shape is the first, so the memory for the inputs is as large as it was.
    assert engine().statistics._replace(peak_bytes=0) == warm._replace(peak_bytes=0)
