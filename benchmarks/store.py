"""Where a model's exported files lie in the work folder, which keeps them between runs."""

import hashlib
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from benchmarks.processes import ROOT, python_module

RECIPE_SOURCES = ["corners.py", "export.py", "inputs.py", "networks.py", "unet.py", "workloads.py"]


@dataclass(frozen=True)
class ModelFiles:
    """A file at one of these paths is complete, and a batch's reference is written after its inputs."""

    work_folder: Path
    model: str
    exporter: str = "torchscript"

    @property
    def folder(self) -> Path:
        return self.work_folder / self.model

    @property
    def onnx(self) -> Path:
        return self.folder / f"{self.exporter}.onnx"

    def input_folder(self, batch: int) -> Path:
        return self.folder / f"batch-{batch}" / "inputs"

    def inputs(self, batch: int) -> dict[str, Path]:
        return {path.stem: path for path in sorted(self.input_folder(batch).glob("*.npy"))}

    def reference(self, batch: int) -> Path:
        return self.folder / f"batch-{batch}" / "reference.npy"

    def export(self, *batches: int) -> None:
        """Writes the files in a child process, which keeps PyTorch out of this one."""
        folder = self.work_folder.absolute()
        command = python_module("benchmarks.export", folder, self.model, self.exporter, *batches)
        subprocess.run([str(word) for word in command], cwd=ROOT, check=True, timeout=900)

    def has(self, batches: list[int]) -> bool:
        return self.onnx.exists() and all(self.reference(batch).exists() for batch in batches)

    def discard_if_stale(self) -> None:
        """Deletes the files if the code that made them has changed since."""
        sources = b"".join(Path(__file__).with_name(name).read_bytes() for name in RECIPE_SOURCES)
        recipe = hashlib.sha256(sources).hexdigest()
        stamp = self.folder / "recipe.sha256"
        if stamp.exists() and stamp.read_text() != recipe:
            shutil.rmtree(self.folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        stamp.write_text(recipe)
