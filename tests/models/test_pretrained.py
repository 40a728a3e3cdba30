"""Pretrained transformers and a voice match ONNX Runtime in f32. Run with -s to see their errors."""

import json
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download

import clarion
from benchmarks import inputs
from benchmarks.accuracy import TOLERANCES, require_distinct_items, worst_error
from benchmarks.processes import ROOT, python_module
from tests.onnx.reference import engine, network_of, reference_session

pytestmark = pytest.mark.slow
both_exporters = pytest.mark.parametrize("exporter", ["torchscript", "dynamo"])


def exported(model, exporter):
    path = ROOT / "build/models" / f"{model}-{exporter}.onnx"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        subprocess.run(
            python_module("tests.models.exports", model, exporter, path), cwd=ROOT, check=True, timeout=1800
        )
    return path


def published_minilm(name="model"):
    return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{name}.onnx"))


def sentences(count, length):
    batch = inputs.batch_of(inputs.sentence(length), count)
    return batch | {"token_type_ids": np.zeros_like(batch["input_ids"])}


def transcript(index):
    tokens = np.random.default_rng(index).integers(0, 50000, 9)
    return {"tokens": tokens, "audio": inputs.picture(index, 1, 1500, 384)[0]}


ITEMS = {
    "minilm": inputs.sentence(37),
    "bert": inputs.sentence(37),
    "vit": inputs.image(3, 224, 224),
    "detr": inputs.image(3, 225, 290),
    "whisper-encoder": inputs.spectrogram(80, 3000),
    "whisper-decoder": transcript,
}


def assert_matches(path, batch):
    references = reference_session(path).run(None, batch)
    results = network_of(clarion.load_onnx(path)).run(batch)
    for (name, result), reference in zip(results.items(), references, strict=True):
        require_distinct_items(reference, TOLERANCES["f32"])
        print(f"{path.name}, {name}: {worst_error(result, reference):.1e}")
        assert worst_error(result, reference) <= TOLERANCES["f32"]


@both_exporters
@pytest.mark.parametrize("model", ITEMS)
def test_an_export_matches(model, exporter):
    assert_matches(exported(model, exporter), inputs.batch_of(ITEMS[model], 3))


def test_the_published_minilm_matches():
    assert_matches(published_minilm(), sentences(3, 37))


@both_exporters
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


def test_a_piper_voice_gives_the_same_waveform():
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    path = Path(hf_hub_download("rhasspy/piper-voices", voice))
    numbers = json.loads(Path(hf_hub_download("rhasspy/piper-voices", f"{voice}.json")).read_text())[
        "phoneme_id_map"
    ]
    session, network = reference_session(path), network_of(clarion.load_onnx(path))
    for phonemes in ["həlˈoʊ wˈɜːld", "ɡʊd"]:  # noqa: RUF001
        sounds = np.int64([[numbers[letter][0] for letter in f"^_{'_'.join(phonemes)}_$"]])
        batch = {"input": sounds, "input_lengths": np.int64([sounds.size]), "scales": np.float32([0, 1, 0])}
        (reference,) = session.run(None, batch)
        (waveform,) = network.run(batch).values()
        assert waveform.shape == reference.shape
        print(f"Piper, {waveform.size} samples: {np.abs(waveform - reference).max():.1e} at most")
        assert np.abs(waveform - reference).max() <= 1e-3 < reference.std()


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
