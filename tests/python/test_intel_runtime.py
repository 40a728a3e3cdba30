"""Runs the tests of memory kinds and images again on Intel's runtime, which has USM and NV12 planes."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import clarion
from tests.cli.command import ROOT
from tests.python.test_start_up import X, topology_of

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the runtime is for x86-64 only")


def python_on_intel(*arguments):
    environment = os.environ | {
        "OCL_ICD_VENDORS": str(ROOT / "build/intel/lib/libintelocl.so"),
        "CLARION_DEVICE": "Intel(R) OpenCL",
        "PYTHONPATH": str(Path(clarion.__file__).parents[1]),
    }
    process = subprocess.run(
        [sys.executable, *arguments],
        env=environment,
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def test_every_kind_and_image_works_there():
    kinds = python_on_intel("-c", "import clarion; print(*clarion.Engine().device.memory_kinds)")
    assert kinds.split() == ["buffer", "svm", "host_usm", "shared_usm", "device_usm"]
    assert "skipped" not in python_on_intel(
        "-m", "pytest", "tests/python/test_networks.py", "tests/python/test_images.py"
    )


def test_a_forked_child_can_exit_there():
    assert "1 passed" in python_on_intel("-m", "pytest", "tests/python/test_stopping.py", "-k", "forked")


def test_a_program_saved_for_another_driver_opens_there(engine, tmp_path):
    clarion.save_program(tmp_path / "saved", engine, topology_of())
    program = f"clarion.Program.load({str(tmp_path / 'saved')!r}, clarion.Engine())"
    printed = python_on_intel(
        "-c", f"import clarion; print(clarion.Network({program}).run(x={X.tolist()})['y'].tolist())"
    )
    assert printed.strip() == str(np.abs(X).tolist())
