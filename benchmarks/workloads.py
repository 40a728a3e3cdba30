"""The workloads: a model at a batch size, named MODEL-BATCH, or MODEL alone for a batch of 1."""

from dataclasses import dataclass

from benchmarks import inputs
from benchmarks.sweep.architectures import ARCHITECTURES

LSTM_UNITS = [64, 512, 1024, 2048]

# The input of each model. networks.py builds the model of the same name.
MODELS = {
    "resnet50": inputs.image(3, 224, 224),
    "mobilenetv2": inputs.image(3, 224, 224),
    "bert": inputs.sentence(128),
    "vit": inputs.image(3, 224, 224),
    "unet": inputs.image(9, 1088, 1920),
    "unet256": inputs.image(9, 256, 256),
    "convnext-t": inputs.image(3, 224, 224),
    "efficientnet-b0": inputs.image(3, 224, 224),
    "whisper-base": inputs.spectrogram(80, 3000),
    "resnext50": inputs.image(3, 224, 224),
    "lstm": inputs.spectrogram(80, 200),
    **{f"lstm{units}": inputs.spectrogram(128, 50) for units in LSTM_UNITS},
    "decoder": inputs.image(4, 64, 64),
    "gemm": inputs.row(4096),
    **{name: architecture.make_item for name, architecture in ARCHITECTURES.items()},
}

GROUPS = {
    "main": "resnet50-1,resnet50-64,mobilenetv2-1,mobilenetv2-64,bert-1,bert-32,vit-1,vit-64,unet",
    "further": "convnext-t-1,convnext-t-16,efficientnet-b0-1,efficientnet-b0-16,"
    "whisper-base-1,whisper-base-16,gemm-4096",
    "corners": "resnext50-1,resnext50-32,lstm-1,lstm-32,decoder-1",
    "recurrent": "lstm64-256,lstm512-16,lstm512-256,lstm1024-64,lstm1024-256,"
    "lstm2048-1,lstm2048-16,lstm2048-256",
    "sweep": ",".join(f"{name}-1,{name}-{each.large_batch}" for name, each in ARCHITECTURES.items()),
    "all": "main,further",
}


@dataclass(frozen=True)
class Workload:
    name: str
    model: str
    batch: int

    def inputs(self) -> inputs.Inputs:
        return inputs.batch_of(MODELS[self.model], self.batch)


def parse_workload(name: str) -> Workload:
    if name in MODELS:
        return Workload(name, name, 1)
    model, _, batch = name.rpartition("-")
    if model not in MODELS or not batch.isdecimal() or int(batch) == 0:
        raise ValueError(f"no workload is named '{name}'; the models are {', '.join(MODELS)}")
    return Workload(name, model, int(batch))


def parse_workloads(names: str) -> list[Workload]:
    """Expands a comma-separated list of workloads and groups, dropping repeats."""
    workloads: list[Workload] = []
    for name in names.split(","):
        workloads += parse_workloads(GROUPS[name]) if name in GROUPS else [parse_workload(name)]
    return list(dict.fromkeys(workloads))
