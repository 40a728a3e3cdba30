"""What went wrong without failing reaches Python, through the C API, as a warning."""

import os
import subprocess
import sys

from tests.cli.command import ROOT

BUILD = ROOT / "build/release"

PROGRAM = """
import clarion, numpy
topology = clarion.Topology()
topology.add_output("y", topology.add("softmax", topology.input("x", numpy.float32, [2, 4096])))
network = clarion.Network(clarion.Program(clarion.Engine(), topology))
print(network.run(x=numpy.ones((2, 4096)))["y"].sum())
"""


def test_a_kernel_that_gives_way_warns_and_the_result_stands():
    driver = {
        # Python would load the OpenCL loader privately, where the driver cannot find it.
        "LD_PRELOAD": f"{next(BUILD.rglob('libclarion_test_driver.so'))} libOpenCL.so.1",
        "CLARION_TEST_ITEMS": "256",
        "CLARION_TEST_KERNEL_ITEMS": "64",
    }
    command = [sys.executable, "-c", PROGRAM]
    run = subprocess.run(
        command, cwd=BUILD / "python", env=os.environ | driver, capture_output=True, text=True
    )
    assert run.stdout == "2.0\n", run.stderr
    assert "RuntimeWarning" in run.stderr
    assert "going on with" in run.stderr
