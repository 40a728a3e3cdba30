"""The back end of torch.compile. Only the full tier has PyTorch."""

import importlib.util

import pytest

import clarion

collect_ignore_glob = [] if importlib.util.find_spec("torch") else ["test_*.py"]


@pytest.fixture(autouse=True)
def runs(monkeypatch):
    """Starts PyTorch afresh, and lists the model of each run on Clarion."""
    import torch

    torch.compiler.reset()
    torch.manual_seed(0)
    models, run = [], clarion.Model.run
    monkeypatch.setattr(
        clarion.Model, "run", lambda model, *given: models.append(model) or run(model, *given)
    )
    return models
