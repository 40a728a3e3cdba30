"""A host can always stop: Ctrl-C ends what is long, and a forked child never hangs."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import clarion
from tests.cli.command import CLARION, COUNT_UP, ENDLESS, save_model


def interrupt(action):
    """Presses Ctrl-C while the action is inside the library."""
    timer = threading.Timer(0.2, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        action()
    timer.join()


@pytest.mark.usefixtures("ctrl_c_raises")
def test_ctrl_c_ends_a_loop_and_the_model_runs_again(tmp_path):
    model = clarion.Model(save_model(tmp_path, COUNT_UP))
    for _ in range(3):
        assert model.run(count=3, x=[1])["y"] == [4]
        interrupt(lambda: model.run(count=ENDLESS, x=[1]))
    interrupt(lambda: list(model.map([{"count": ENDLESS, "x": [1]}] * 5)))
    assert model.run(count=2, x=[1])["y"] == [3]


@pytest.mark.usefixtures("ctrl_c_raises")
def test_ctrl_c_ends_a_wait_and_the_work_goes_on(engine):
    topology = clarion.Topology()
    topology.add_output("y", topology.apply("relu", topology.input("x", np.float32, [2])))
    network = clarion.Network(clarion.Program(engine, topology))
    network.set_input("x", [-1, 2])
    gate = clarion.Event(engine)
    done = network.execute([gate])
    for wait in (gate.wait, done.wait, lambda: done.wait(asleep=True)):
        interrupt(wait)
    gate.signal()
    done.wait()
    assert network.output("y").read().tolist() == [0, 2]


@pytest.mark.usefixtures("ctrl_c_raises")
def test_ctrl_c_ends_a_compilation_before_its_kernels_are_built():
    topology = clarion.Topology()
    value = topology.input("x", np.float32, [1, 2])
    for width in range(2, 4000):
        value = topology.add("softmax", topology.add("pad", value, pads_begin=[0, 0], pads_end=[0, width]))
    topology.add_output("y", value)
    engine = clarion.Engine(cache_bytes=0)
    interrupt(lambda: clarion.Program(engine, topology))
    assert engine.statistics.builds == 0


def test_ctrl_c_ends_a_loop_of_the_command(tmp_path):
    np.save(tmp_path / "count.npy", np.int64(ENDLESS))
    np.save(tmp_path / "x.npy", np.float32([1]))
    command = ["stdbuf", "-oL", CLARION, "run", save_model(tmp_path, COUNT_UP), "--output-dir", "."]
    with subprocess.Popen(
        [*command, "--input", "count=count.npy", "--input", "x=x.npy"],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            assert any(line.startswith(b"Compiled") for line in process.stdout)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == -signal.SIGINT
        finally:
            process.kill()


FORKS = """
import gc, os, sys, threading, time, clarion

model = clarion.Model(sys.argv[1])

def in_child(action):
    if (child := os.fork()) == 0:
        try:
            print(action())
        except clarion.Error as error:
            print("spawn" in str(error))
        sys.exit(7)  # With all that Python and the libraries do at the end.
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7

def run():
    return model.run(count=2, x=[1])["y"]

in_child(run)

network = clarion.Network(clarion.Program(engine := clarion.Engine(), model.topology))
network.run(count=2, x=[1])
memory, gate = network.output("y"), clarion.Event(engine)
lock = memory.lock()
lock.__enter__()
run()
threading.Thread(target=lambda: model.run(count=1 << 62, x=[1]), daemon=True).start()
time.sleep(0.1)

def release():
    global network, memory, gate, lock, engine
    del network, memory, gate, lock, engine
    return gc.collect() >= 0

for action in (run, network.execute, memory.read, gate.wait, clarion.Engine, clarion.list_devices):
    in_child(action)
del action
in_child(lambda: clarion.Program(engine, model.topology))
in_child(release)
os._exit(0)
"""


def lines_of(script, model):
    environment = os.environ | {"PYTHONPATH": str(Path(clarion.__file__).parents[1])}
    command = [sys.executable, "-u", "-c", script, model]
    return subprocess.check_output(command, env=environment, text=True, timeout=300).splitlines()


def test_a_forked_child_works_or_says_to_use_spawn(tmp_path):
    assert lines_of(FORKS, save_model(tmp_path, COUNT_UP)) == ["[3.]"] + ["True"] * 8


SPAWNS = """
import multiprocessing, sys, clarion

model, request = clarion.Model(sys.argv[1]), {"count": 2, "x": [1]}
model.run(request)
with multiprocessing.get_context("spawn").Pool(1) as workers:
    print(workers.apply(model.run, [request])["y"])
"""


def test_a_spawned_worker_runs_a_model_that_its_parent_has_run(tmp_path):
    assert lines_of(SPAWNS, save_model(tmp_path, COUNT_UP)) == ["[3.]"]
