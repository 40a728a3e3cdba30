"""What the front ends make of a driver or a device that falls short."""

import os
import subprocess
import sys

import pytest

from tests.cli.command import CLARION, ROOT, save_model

BUILD = ROOT / "build/release"

PROGRAM = """
import clarion, numpy
topology = clarion.Topology()
topology.add_output("y", topology.add("softmax", topology.input("x", numpy.float32, [2, 4096])))
network = clarion.Network(clarion.Program(clarion.Engine(), topology))
print(network.run(x=numpy.ones((2, 4096)))["y"].sum())
"""


def on_test_driver(*command, **variables):
    # Python would load the OpenCL loader privately, where the driver cannot find it.
    driver = {"LD_PRELOAD": f"{next(BUILD.rglob('libclarion_test_driver.so'))} libOpenCL.so.1"}
    environment = os.environ | driver | {"PYTHONPATH": f"{BUILD / 'python'}:{ROOT}"} | variables
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def test_a_kernel_that_gives_way_warns_and_the_result_stands():
    run = on_test_driver(
        sys.executable, "-c", PROGRAM, CLARION_TEST_ITEMS="256", CLARION_TEST_KERNEL_ITEMS="64"
    )
    assert run.stdout == "2.0\n", run.stderr
    assert "RuntimeWarning" in run.stderr
    assert "going on with" in run.stderr


def test_a_device_below_opencl_1_2_is_listed_with_the_reason():
    reason = "cannot be used: it has OpenCL 1.1, and Clarion needs 1.2 or later"
    assert reason in on_test_driver(CLARION, "devices", CLARION_TEST_OPENCL_1_1="1").stdout
    assert reason in on_test_driver(sys.executable, "-c", PROGRAM, CLARION_TEST_OPENCL_1_1="1").stderr
    listing = "import clarion; print('cannot be used:', clarion.list_devices()[0].refusal)"
    assert reason in on_test_driver(sys.executable, "-c", listing, CLARION_TEST_OPENCL_1_1="1").stdout
    assert on_test_driver(sys.executable, "-c", listing).stdout == "cannot be used: None\n"


ON_THE_PROVIDER = """
import sys, numpy
from tests.ort.sessions import assert_like_the_cpu, open_session, partitions_of
session = open_session(sys.argv[1], falls_back=True)
assert_like_the_cpu(session, sys.argv[1], {"x": numpy.float32([1, 2, -3])})
print(partitions_of(session))
"""


@pytest.mark.skipif(not (BUILD / "lib/libclarion_ort.so").exists(), reason="the provider was not built")
def test_the_provider_leaves_f64_if_the_device_has_none(tmp_path):
    graph = """(float[3] x) => (float[3] y) {
        a = Abs(x)
        wide = Cast<to = 11>(a)
        root = Sqrt(wide)
        b = Cast<to = 1>(root)
        y = Neg(b)
    }"""
    run = on_test_driver(
        sys.executable, "-c", ON_THE_PROVIDER, save_model(tmp_path, graph), CLARION_TEST_ITEMS="256"
    )
    assert run.stdout == "[['Abs'], ['Neg']]\n", run.stderr
