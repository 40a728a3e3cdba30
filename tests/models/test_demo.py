"""The demo names the photograph, and reports the device and the time."""

import re
import subprocess

from benchmarks.processes import ROOT, python_module


def run_demo(clarion, folder, *flags):
    command = python_module("examples.demo", "--clarion", clarion, "--work-dir", folder, *flags)
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=900, check=False)


def test_names_the_photograph(clarion, tmp_path):
    demo = run_demo(clarion, tmp_path)
    assert demo.returncode == 0, demo.stderr
    assert re.search(r"^Device: \S", demo.stdout, re.MULTILINE)
    assert re.search(r"^Ran in [\d.]+ ms", demo.stdout, re.MULTILINE)
    assert re.findall(r"^ *[\d.]+%  (.+)$", demo.stdout, re.MULTILINE)[0] == "espresso"


def test_passes_flags_on_and_stops_when_the_run_fails(clarion, tmp_path):
    demo = run_demo(clarion, tmp_path, "--device", "no such device")
    assert demo.returncode == 1
    assert "no such device" in demo.stderr
    assert "%" not in demo.stdout
