"""Where a model's exported files lie in the work folder, which keeps them between runs."""

import hashlib
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from benchmarks.processes import ROOT, python_module
from benchmarks.sweep.architectures import ARCHITECTURES

RECIPE_SOURCES = ["corners", "export", "inputs", "networks", "seeding", "unet", "workloads"]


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

    @property
    def fixes_batch(self) -> bool:
        return self.model in ARCHITECTURES and ARCHITECTURES[self.model].fixes_batch

    def onnx_for(self, batch: int) -> Path:
        """Most models have one file, with a symbolic batch."""
        return self.onnx.with_stem(f"{self.exporter}-{batch}") if self.fixes_batch else self.onnx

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
        return all(self.onnx_for(batch).exists() and self.reference(batch).exists() for batch in batches)

    def discard_if_stale(self) -> None:
        """Deletes the files if the code that made them has changed since."""
        names = list(RECIPE_SOURCES)
        if self.model in ARCHITECTURES:
            names += ["sweep/architectures", f"sweep/{ARCHITECTURES[self.model].library}"]
        sources = b"".join((Path(__file__).parent / f"{name}.py").read_bytes() for name in names)
        recipe = hashlib.sha256(sources).hexdigest()
        stamp = self.folder / "recipe.sha256"
        if stamp.exists() and stamp.read_text() != recipe:
            shutil.rmtree(self.folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        stamp.write_text(recipe)
