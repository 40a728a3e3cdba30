"""Language models as the two usual exporters write them, against ONNX Runtime and transformers."""

import json
import os
import subprocess
import sys

import numpy as np
import onnx
import pytest

import clarion
from benchmarks.decoders import SIZES, Decoder
from tests.generation.exports import ROOT, SEEDED, exported, source_of
from tests.generation.reference import Reference, assert_agrees, error_of
from tests.generation.test_generation import probabilities

pytestmark = pytest.mark.slow

SEEDED_EXPORTS = [f"{model}/{form}" for model in SEEDED for form in ("f32", "optimum")]
PROMPTS = [
    "The capital of France is",
    "def fibonacci(n):",
    "Once upon a time, in a small village by the sea,",
    "Water boils at a lower temperature on a mountain because",
    "1, 1, 2, 3, 5,",
]


@pytest.mark.parametrize("name", SEEDED_EXPORTS)
def test_a_seeded_model_agrees(name):
    folder = exported(*SEEDED_EXPORTS)[SEEDED_EXPORTS.index(name)]
    head_width = SEEDED[name.split("/")[0]][1].get("head_dim", 32)
    model, reference = clarion.LanguageModel(folder), Reference(folder, head_width)
    assert_agrees(model, reference, 1e-4)
    if model.engine.device.kind == "gpu":  # There, f16 has kernels of its own.
        assert_agrees(clarion.LanguageModel(folder, model.engine, precision="f16"), reference, 1e-2)


def test_onnx_runtime_genai_generates_on_the_provider():
    [folder] = exported("phi3/f32")
    packages = {"PYTHONPATH": f"{ROOT / 'build/packages/genai'}:{ROOT / 'build/release/python'}"}
    command = [sys.executable, "-m", "tests.generation.on_provider", folder, "5", "6", "7"]
    text = json.loads(subprocess.check_output(command, cwd=ROOT, env=os.environ | packages, timeout=600))
    assert len(text) == 24
    assert text[3:] == Reference(folder, 32).logits(text)[2:-1].argmax(1).tolist()


def test_the_benchmarks_graph_is_the_builders(tmp_path):
    def operators(folder):
        nodes = onnx.load(folder / "model.onnx", load_external_data=False).graph.node
        return sorted(node.op_type for node in nodes if node.op_type != "Constant")

    Decoder(tmp_path, SIZES["tiny"], is_4_bit=True)
    assert operators(tmp_path) == operators(*exported("llama/int4-f16"))


def test_the_tests_probabilities_are_those_of_transformers():
    import torch
    import transformers

    logits = np.random.default_rng(0).standard_normal(300)
    warpers = [
        transformers.TemperatureLogitsWarper(0.5),
        transformers.TopKLogitsWarper(40),
        transformers.TopPLogitsWarper(0.6),
    ]
    wanted = transformers.LogitsProcessorList(warpers)(None, torch.tensor(logits)[None]).softmax(1)[0]
    np.testing.assert_allclose(probabilities(logits, 0.5, 40, 0.6), wanted)


def greedy_texts(size):
    """Each prompt's tokens and the 64 that transformers gives after it, which are kept beside the exports."""
    path = exported(f"{size}/f32")[0].with_name("greedy.json")
    if not path.exists():
        import torch
        import transformers

        tokenizer = transformers.AutoTokenizer.from_pretrained(source_of(size), padding_side="left")
        network = transformers.AutoModelForCausalLM.from_pretrained(source_of(size), dtype=torch.float32)
        network.generation_config.eos_token_id = None
        texts = network.generate(
            **tokenizer(PROMPTS, padding=True, return_tensors="pt"), max_new_tokens=64, do_sample=False
        )
        path.write_text(
            json.dumps(list(zip(tokenizer(PROMPTS)["input_ids"], texts[:, -64:].tolist(), strict=True)))
        )
    return json.loads(path.read_text())


@pytest.mark.parametrize("form", ["f32", "optimum"])
@pytest.mark.parametrize("size", ["135M", "360M"])
def test_smollm2_gives_the_greedy_tokens_of_transformers(size, form):
    prompts, wanted = zip(*greedy_texts(size), strict=True)
    model = clarion.LanguageModel(*exported(f"{size}/{form}"))
    # One alone, and the others together.
    found = [list(model.generate(prompts[0], 64, stop_tokens=[]))]
    found += map(list, [model.generate(prompt, 64, stop_tokens=[]) for prompt in prompts[1:]])
    assert found == list(wanted)


def test_accuracy_level_4_gives_the_logits_of_level_0():
    """At that level ONNX Runtime rounds the activations to 8 bits, and Clarion does not."""
    exact, rounded = exported("135M/int4", "135M/int4-level4")
    text = [token for part in greedy_texts("135M")[2] for token in part]
    found = clarion.LanguageModel(rounded).logits(text)
    errors = [error_of(found, Reference(folder, 64).logits(text)[-1]) for folder in (exact, rounded)]
    assert errors[0] <= min(1e-2, errors[1]), errors


@pytest.mark.parametrize("form", ["f16", "int4"])
def test_smollm2_agrees_in_narrow_forms_and_chats(form):
    [folder] = exported(f"135M/{form}")
    model = clarion.LanguageModel(folder)
    text = [token for pair in greedy_texts("135M") for part in pair for token in part]
    assert_agrees(model, Reference(folder, 64), 1e-2, text[:150])

    messages = [{"role": "user", "content": "What is the capital of France?"}]
    answer = "".join(model.chat(messages, 40))
    assert "Paris" in answer
    before = model.tokens_read
    messages += [{"role": "assistant", "content": answer}, {"role": "user", "content": "And of Italy?"}]
    assert "Rome" in "".join(model.chat(messages, 40))
    assert model.tokens_read - before < 20
