"""A pretrained model whose activations overflow f16, and the nodes that `clarion verify` keeps wide."""

import shlex

import numpy as np
import pytest

import clarion
from benchmarks.accuracy import TOLERANCES, worst_error
from tests.cli.command import failure_of, input_arguments
from tests.models.sources import exported
from tests.onnx.reference import reference_session

pytestmark = pytest.mark.slow

SAMPLE = "Translate English to German: The house is wonderful, and the garden behind it is very large."
UNSEEN = "Answer the question: why does the sky look blue on a clear day?"
STEPS = 12


def greedy_request(session, prompt):
    """The inputs of the last step, whose logits show the tokens of all steps."""
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained("google/flan-t5-base")
    request = {"tokens": np.int64([tokenizer(prompt).input_ids]), "answer": np.zeros((1, 1), np.int64)}
    for _ in range(STEPS):
        best = session.run(None, request)[0][:, -1:].argmax(-1)
        request["answer"] = np.concatenate([request["answer"], best], 1)
    return request


def test_flan_t5_gives_the_tokens_of_f32_with_what_verify_keeps_wide(tmp_path):
    path = exported("flan-t5", "torchscript")
    session = reference_session(path)
    requests = [greedy_request(session, prompt) for prompt in (SAMPLE, UNSEEN)]
    verdict = failure_of("verify", path, "--precision", "f16", *input_arguments(tmp_path, requests[0]))
    kept = shlex.split(verdict.partition("It is right with:")[2])[1::2]
    assert 0 < len(kept) < 300, verdict

    model = clarion.Model(path, precision="f16", kept_in_f32=kept, pinned_shapes=0)
    for request in requests:
        logits, [wanted] = model.run(request)["logits"], session.run(None, request)
        assert logits.argmax(-1).tolist() == wanted.argmax(-1).tolist()
        assert worst_error(logits, wanted) <= TOLERANCES["f16"]
