"""Clarion as it is installed, used from outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.cli.command import CLARION, ROOT, save_model

HERE = Path(__file__).parent


def output_of(*command, folder, check=True, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | variables
    process = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=3600, check=False
    )
    assert process.returncode == 0 or not check, process.stdout + process.stderr
    return process.stdout


def search_paths(folder):
    """For each program and library in the folder, where it has the loader look for libraries."""
    files = (path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
    return {
        path.name: re.findall(
            r"\(R(?:UN)?PATH\).*\[(.*)\]", output_of("readelf", "--dynamic", path, folder=folder)
        )
        for path in files
        if path.read_bytes().startswith(b"\x7fELF")
    }


def assert_searches_only_beside_itself(folder):
    """An empty or relative entry would load libraries from the current directory."""
    found = search_paths(folder)
    assert "clarion" in found
    assert any(name.startswith("libclarion.so") for name in found)
    assert {name: paths for name, paths in found.items() if paths not in ([], ["$ORIGIN"])} == {}


@pytest.fixture
def model(tmp_path):
    return save_model(tmp_path, "(float[2] x) => (float[2] y) { y = Relu(x) }")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    output_of("cmake", "--install", CLARION.parents[1], "--prefix", folder / "first", folder=folder)
    return (folder / "first").rename(folder / "moved")


def test_the_run_paths_of_what_is_installed(prefix):
    assert_searches_only_beside_itself(prefix)


@pytest.mark.parametrize("language", ["c", "cpp"])
def test_find_package(prefix, model, tmp_path, language):
    shutil.copytree(HERE / language, tmp_path / "source")
    output_of("cmake", "-GNinja", "-Ssource", "-Bbuild", f"-DCMAKE_PREFIX_PATH={prefix}", folder=tmp_path)
    output_of("cmake", "--build", "build", folder=tmp_path)
    assert output_of("build/user", model, folder=tmp_path) == "0 3\n"
    assert "missing.onnx: cannot read it" in output_of(
        "build/user", "missing.onnx", folder=tmp_path, check=False
    )


def test_pkg_config(prefix, model, tmp_path):
    (description,) = prefix.rglob("clarion.pc")
    flags = output_of("pkg-config", "--cflags", "--libs", description, folder=tmp_path).split()
    output_of("cc", "-std=c99", "-pedantic-errors", HERE / "c/main.c", *flags, folder=tmp_path)
    assert (
        output_of("./a.out", model, folder=tmp_path, LD_LIBRARY_PATH=str(description.parents[1])) == "0 3\n"
    )


def install_and_run(folder, model, *packages, **variables):
    output_of(sys.executable, "-m", "venv", "--without-pip", "environment", folder=folder)
    python = folder / "environment/bin/python"
    output_of(
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "--no-compile",
        *packages,
        folder=folder,
        **variables,
    )
    np.save(folder / "x.npy", [-1, 3])
    output_of(
        "environment/bin/clarion", "run", model, "--input", "x=x.npy", "--output-dir", ".", folder=folder
    )
    assert np.load(folder / "output_0.npy").tolist() == [0, 3]
    script = "import clarion; print(*clarion.Model('model.onnx').run(x=[-1, 3])['y'])"
    assert output_of(python, "-c", script, folder=folder) == "0.0 3.0\n"
    return python


ON_THE_PROVIDER = """
import clarion.ort, onnxruntime
options = onnxruntime.SessionOptions()
options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
options.add_provider_for_devices(clarion.ort.get_devices()[:1], {})
print(*onnxruntime.InferenceSession("model.onnx", options).run(None, {"x": [-1.0, 3.0]})[0])
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    output_of(ROOT / "scripts/wheel", folder, folder=ROOT)
    (path,) = folder.glob("clarion-*-py3-none-linux_*.whl")
    return path


@pytest.mark.slow
def test_the_run_paths_in_the_wheel(wheel, tmp_path):
    shutil.unpack_archive(wheel, tmp_path, "zip")
    assert_searches_only_beside_itself(tmp_path)


@pytest.mark.slow
def test_a_c_program_starts_with_the_library_of_the_wheel(wheel, model, tmp_path):
    shutil.unpack_archive(wheel, tmp_path, "zip")
    package = tmp_path / "clarion"
    flags = [f"-I{ROOT / 'api'}", f"-L{package}", "-lclarion", f"-Wl,-rpath,{package}"]
    output_of("cc", HERE / "c/main.c", *flags, folder=tmp_path)
    assert output_of("./a.out", model, folder=tmp_path) == "0 3\n"


@pytest.mark.slow
def test_the_wheel(wheel, model, tmp_path):
    python = install_and_run(tmp_path, model, f"{wheel}[onnxruntime]")
    assert output_of(python, "-c", ON_THE_PROVIDER, folder=tmp_path) == "0.0 3.0\n"
    libraries = output_of(
        "ldd", *tmp_path.glob("environment/lib/*/*/clarion/libclarion*.so"), folder=tmp_path
    )
    assert [str(tmp_path) in line for line in libraries.splitlines() if "protobuf" in line] == [True]


@pytest.mark.slow
def test_pip_install_from_git(model, tmp_path):
    # With these, ccache has the objects from the build that is being tested.
    flags = "-DCMAKE_CXX_COMPILER_LAUNCHER=ccache;-DCLARION_WARNINGS_AS_ERRORS=ON"
    flags += ";-DCMAKE_CXX_FLAGS_RELEASE=-O1 -DNDEBUG"
    sharing = {
        "CXX": "c++",
        "SKBUILD_CMAKE_ARGS": flags,
        "TMPDIR": str(tmp_path),
        "CCACHE_BASEDIR": str(tmp_path),
        "CCACHE_NOHASHDIR": "1",
    }
    install_and_run(tmp_path, model, f"git+{ROOT.as_uri()}", **sharing)
