import numpy as np
import onnxruntime

import clarion.ort


def open_session(model, *, falls_back=False, tensors="host", config=None, **options):
    """A session on Clarion's provider. Unless it `falls_back`, a node that Clarion leaves is an error."""
    settings = onnxruntime.SessionOptions()
    entries = {
        "session.disable_cpu_ep_fallback": str(int(not falls_back)),
        "session.record_ep_graph_assignment_info": "1",
    }
    for key, value in (entries | (config or {})).items():
        settings.add_session_config_entry(key, str(value))
    settings.add_provider_for_devices(clarion.ort.get_devices(tensors)[:1], options)
    return onnxruntime.InferenceSession(source_of(model), settings, enable_fallback=False)


def partitions_of(session):
    parts = session.get_provider_graph_assignment_info()
    return [
        sorted(node.op_type for node in part.get_nodes())
        for part in parts
        if part.ep_name == clarion.ort.PROVIDER
    ]


def source_of(model):
    return model.SerializeToString() if hasattr(model, "graph") else model


def assert_like_the_cpu(session, model, *feeds, tolerance=1e-4):
    reference = onnxruntime.InferenceSession(source_of(model), providers=["CPUExecutionProvider"])
    for feed in feeds:
        for actual, expected in zip(session.run(None, feed), reference.run(None, feed), strict=True):
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
            assert np.linalg.norm(actual - expected) <= tolerance * np.linalg.norm(expected)
