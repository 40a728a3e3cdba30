"""ONNX Runtime, which runs a decoder's file as it is."""

import numpy as np
import onnx
import onnxruntime

_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}


def feed_for(ports, tokens, head_width):
    """A whole text at once, with no past. `ports` are ONNX Runtime's."""
    given = {
        "input_ids": np.array([tokens]),
        "attention_mask": np.ones((1, len(tokens)), np.int64),
        "position_ids": np.arange(len(tokens))[None],
    }
    return {
        port.name: given[port.name]
        if port.name in given
        else np.zeros((1, port.shape[1], 0, head_width), _TYPES[port.type])
        for port in ports
    }


class Reference:
    def __init__(self, folder, head_width):
        model = onnx.load(folder / "model.onnx")
        # This only shortens the past, and is newer than the ONNX Runtime of the tests.
        for node in model.graph.node:
            for attribute in [each for each in node.attribute if each.name == "sliding_window_cache"]:
                node.attribute.remove(attribute)
        self.session = onnxruntime.InferenceSession(model.SerializeToString())
        self.head_width = head_width

    def logits(self, tokens):
        """After each of the tokens."""
        feed = feed_for(self.session.get_inputs(), tokens, self.head_width)
        return self.session.run(["logits"], feed)[0][0].astype(np.float32)


def error_of(found, wanted):
    return np.linalg.norm(found - wanted) / np.linalg.norm(wanted)


def text_of(length, seed=0, vocabulary=300):
    return np.random.default_rng(seed).integers(3, vocabulary, length).tolist()


def assert_agrees(model, reference, tolerance, text=None):
    """After a prompt, after single tokens across the end of a page, and after a second prompt."""
    text = text or text_of(150)
    wanted = reference.logits(text)
    for length in (126, 127, 128, 129, 130, 150):
        assert error_of(model.logits(text[:length]), wanted[length - 1]) <= tolerance, length
