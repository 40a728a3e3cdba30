"""Generation with a small seeded decoder, against ONNX Runtime."""

import itertools
import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnx.parser
import pytest

import clarion
from benchmarks.decoders import SIZES, Decoder
from tests.generation.reference import Reference, assert_agrees, error_of, feed_for, text_of

TINY = SIZES["tiny"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    Decoder(path := tmp_path_factory.mktemp("a décoder"), TINY, "float32", is_4_bit=True)
    return path


@pytest.fixture(scope="module")
def model(folder):
    return clarion.LanguageModel(folder)


@pytest.fixture(scope="module")
def reference(folder):
    return Reference(folder, TINY.head_width)


def test_logits_agree(model, reference):
    assert_agrees(model, reference, 1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("is_4_bit", "precision"), [(False, "model"), (False, "f16"), (False, "bf16"), (True, "f16")]
)
def test_logits_agree_in_each_precision(tmp_path, is_4_bit, precision):
    Decoder(tmp_path, TINY, "float32", is_4_bit)
    model = clarion.LanguageModel(tmp_path, precision=precision)
    assert_agrees(
        model, Reference(tmp_path, TINY.head_width), {"model": 1e-4, "f16": 1e-2, "bf16": 5e-2}[precision]
    )


@pytest.mark.slow
def test_the_file_also_runs_as_a_plain_model(folder, reference):
    text = text_of(9)
    plain = clarion.Model(folder / "model.onnx")
    feed = feed_for(reference.session.get_inputs(), text[:6], TINY.head_width)
    past = {
        name.replace("present", "past_key_values"): value
        for name, value in plain.run(feed).items()
        if name != "logits"
    }
    logits = plain.run(past, input_ids=[text[6:]], attention_mask=np.ones((1, 9), np.int64))["logits"]
    assert error_of(logits[0], reference.logits(text)[6:]) <= 1e-4


def test_greedy_tokens_are_the_likeliest_after_a_prompt_of_several_chunks(model, reference):
    prompt = text_of(630, 1)
    tokens = list(model.generate(prompt, max_tokens=20))
    assert tokens == reference.logits(prompt + tokens)[629:-1].argmax(1).tolist()
    assert len(tokens) == 20


def test_a_stop_token_is_the_last(model):
    tokens = list(model.generate([5, 6], 12, temperature=1, seed=1))
    end = tokens.index(tokens[7]) + 1
    assert list(model.generate([5, 6], 12, temperature=1, seed=1, stop_tokens=[tokens[7]])) == tokens[:end]
    assert list(model.generate([5, 6], 0)) == []


def test_a_seed_repeats(model):
    first, again, other, unseeded = (
        list(model.generate([7], 16, temperature=1, seed=seed)) for seed in (1, 1, 2, None)
    )
    assert first == again
    assert first != other != unseeded


def probabilities(logits, temperature, top_k=0, top_p=1.0):
    """As transformers' logits processors leave them; test_exports.py holds the two to each other."""
    order = np.argsort(-logits)[: top_k or None]
    weights = np.exp((logits[order] - logits.max()) / temperature)
    weights[np.cumsum(weights) - weights >= top_p * weights.sum()] = 0
    return np.bincount(order, weights / weights.sum(), len(logits))


@pytest.mark.parametrize(
    "sampling",
    [{"temperature": 0.2}, {"temperature": 1, "top_k": 5}, {"temperature": 0.5, "top_k": 40, "top_p": 0.6}],
)
def test_tokens_are_drawn_by_their_probabilities(model, sampling):
    draws = 400
    wanted = draws * probabilities(model.logits([9]), **sampling)
    counts = np.bincount(
        [next(model.generate([9], 1, seed=seed, **sampling)) for seed in range(draws)], minlength=len(wanted)
    )
    assert not counts[wanted == 0].any()
    assert (np.abs(counts - wanted) <= 4 * np.sqrt(wanted) + 2).all()


def test_sequences_that_join_leave_or_are_cancelled_match_solo_runs(model):
    def start(index):
        return model.generate(
            text_of(3 + 61 * index, index), 10 + 9 * index, temperature=index % 2, seed=index
        )

    solo = [list(start(index)) for index in range(3)]
    first = start(0)
    found = [list(itertools.islice(first, 3))]
    second, cancelled = start(1), start(2)
    assert list(itertools.islice(cancelled, 4)) == solo[2][:4]
    cancelled.close()
    third = start(2)
    found[0] += first
    assert [*found, list(second), list(third)] == solo


@pytest.mark.slow
def test_more_threads_than_a_step_has_rows_match_solo_runs(model):
    def generate(index, together=None):
        tokens = model.generate(text_of(2 + 13 * index, index), 90, temperature=1, seed=index)
        if together:
            together.wait(60)
        return list(tokens)

    barrier = threading.Barrier(11)
    with ThreadPoolExecutor(11) as threads:
        assert list(threads.map(generate, range(11), [barrier] * 11)) == [
            generate(index) for index in range(11)
        ]


def test_a_second_turn_reads_only_its_new_tokens(model, reference):
    text = text_of(40, 2)
    text += [*model.generate(text, 8), 11, 12, 13]
    before = model.tokens_read
    assert next(model.generate(text)) == reference.logits(text)[-1].argmax()
    assert model.tokens_read - before == 4  # The last token of the answer was drawn, but never read.


@pytest.mark.slow
def test_the_cache_keeps_its_tokens_when_it_grows(tmp_path):
    sizes = TINY._replace(layers=1, width=1024, heads=16, key_heads=16, context=8192)
    Decoder(tmp_path, sizes, "float32", is_4_bit=True)
    model = clarion.LanguageModel(tmp_path)
    solo = list(model.generate([4, 5, 6], 9))
    paused = model.generate([4, 5, 6], 9)
    held = model.engine.statistics.allocated_bytes
    others = [model.generate([token], 0) for token in range(40)]
    assert model.engine.statistics.allocated_bytes > held + len(others) * 2**19
    assert list(paused) == solo


def test_a_full_context_leaves_the_conversation_usable(model):
    prompt, tokens = text_of(TINY.context - 3, 3), []
    with pytest.raises(clarion.Error, match="the context of 1024 tokens is full"):
        tokens.extend(model.generate(prompt, 10))
    assert len(tokens) == 3
    with pytest.raises(clarion.Error, match="a prompt of 1024 tokens leaves no room in the context of 1024"):
        model.generate(prompt + tokens)
    before = model.tokens_read
    assert list(model.generate(prompt, 3)) == tokens
    assert model.tokens_read - before == 1


@pytest.mark.parametrize(
    ("prompt", "options", "message"),
    [
        ([4, 300], {}, "the token 300 is not in the vocabulary of 300"),
        ([4, -1], {}, "the token -1 is not"),
        ([], {}, "at least one token"),
        ([4], {"temperature": -1}, "temperature cannot be -1"),
        ([4], {"top_p": 0}, "top_p is above 0"),
        ([4], {"max_tokens": -2}, "max_tokens cannot be -2"),
        ("Hello", {}, "not text"),
    ],
)
def test_a_bad_request_leaves_the_conversation_usable(model, prompt, options, message):
    text = text_of(20, 4)
    tokens = list(model.generate(text, 2))
    with pytest.raises((clarion.Error, TypeError), match=message):
        model.generate(prompt, **options)
    before = model.tokens_read
    assert list(model.generate(text, 2)) == tokens
    assert model.tokens_read - before == 1


@pytest.mark.parametrize("name", ["model.onnx", "model.onnx.data", "config.json"])
def test_a_missing_file_is_named(folder, tmp_path, name):
    shutil.copytree(folder, tmp_path, ignore=shutil.ignore_patterns(name), dirs_exist_ok=True)
    with pytest.raises(clarion.Error, match=name):
        clarion.LanguageModel(tmp_path)


def test_text_needs_a_tokenizer(model):
    with pytest.raises(clarion.Error, match=r"has no tokenizer_config\.json"):
        model.chat([{"role": "user", "content": "Hello"}])


def test_a_model_without_a_past_is_refused(tmp_path):
    text = """lookup (int64[b, n] input_ids) => (float[b, n, 1] logits) <float[2, 1] table = {1, 2}> {
        logits = Gather(table, input_ids)
    }"""
    onnx.save(
        onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 17]>' + text), tmp_path / "model.onnx"
    )
    (tmp_path / "config.json").write_text(json.dumps({"n_positions": 16}), "utf-8-sig")
    with pytest.raises(clarion.Error, match="text-generation-with-past"):
        clarion.LanguageModel(tmp_path)


def test_a_model_too_large_for_the_device_is_refused(folder, model, tmp_path):
    """Its weights are a hole in a file."""
    graph = onnx.load(folder / "model.onnx", load_external_data=False)
    vocabulary = model.engine.device.memory_bytes // 64
    for tensor in (each for each in graph.graph.initializer if each.name.startswith("head")):
        tensor.external_data[2].value = str(
            int(tensor.external_data[2].value) // TINY.vocabulary * vocabulary
        )
        tensor.dims[0] = vocabulary
    next(each for each in graph.graph.initializer if each.name == "lines").raw_data = np.array(
        [vocabulary, 64]
    ).tobytes()
    next(each for each in graph.graph.node[-1].attribute if each.name == "N").i = vocabulary
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    (tmp_path / "model.onnx").write_bytes(graph.SerializeToString())
    with (tmp_path / "model.onnx.data").open("ab") as file:
        file.truncate(vocabulary * 64 + 2**20)
    with pytest.raises(clarion.Error, match="the weights") as failure:
        clarion.LanguageModel(tmp_path, model.engine)
    assert failure.value.status == clarion.Status.OUT_OF_MEMORY
    assert len(list(model.generate([4], 2))) == 2
