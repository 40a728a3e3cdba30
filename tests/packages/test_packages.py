"""Clarion as it is installed, used from outside the checkout."""

import importlib.metadata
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


def assert_cmake_finds(prefix, language, model, folder):
    shutil.copytree(HERE / language, source := folder / language)
    output_of("cmake", "-GNinja", "-S.", "-Bbuild", f"-DCMAKE_PREFIX_PATH={prefix}", folder=source)
    output_of("cmake", "--build", "build", folder=source)
    assert output_of("build/user", model, folder=source) == "0 3\n"
    assert "missing.onnx: cannot read it" in output_of(
        "build/user", "missing.onnx", folder=source, check=False
    )


@pytest.mark.parametrize("language", ["c", "cpp"])
def test_find_package(prefix, model, tmp_path, language):
    assert_cmake_finds(prefix, language, model, tmp_path)


def test_pkg_config(prefix, model, tmp_path):
    (description,) = prefix.rglob("clarion.pc")
    flags = output_of("pkg-config", "--cflags", "--libs", description, folder=tmp_path).split()
    output_of("cc", "-std=c99", "-pedantic-errors", HERE / "c/main.c", *flags, folder=tmp_path)
    assert (
        output_of("./a.out", model, folder=tmp_path, LD_LIBRARY_PATH=str(description.parents[1])) == "0 3\n"
    )


def test_the_wheels_loader_has_every_function_that_is_called():
    def functions(which, name):
        (path,) = {each.resolve() for each in CLARION.parents[1].rglob(name)}
        return set(re.findall(r" (cl[A-Z]\w+)", output_of("nm", which, path, folder=ROOT)))

    called = functions("--undefined-only", "libclarion.so")
    assert "clFinish" in called
    assert called <= functions("--defined-only", "libclarion_loader.a")


ON_THE_PROVIDER = """
import clarion.ort, onnxruntime
options = onnxruntime.SessionOptions()
options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
options.add_provider_for_devices(clarion.ort.get_devices()[:1], {})
print(*onnxruntime.InferenceSession("model.onnx", options).run(None, {"x": [-1.0, 3.0]})[0])
"""

WITHOUT_A_LOADER = """
import clarion
model = clarion.Model("model.onnx")
try:
    model.run(x=[-1, 3])
except clarion.Error as error:
    print(error)
"""


def install(source, folder, *flags, **variables):
    """Gives the folder of a new environment's programs."""
    output_of(sys.executable, "-m", "venv", "--without-pip", "environment", folder=folder)
    programs = folder / "environment/bin"
    pip = [sys.executable, "-m", "pip", "--python", programs / "python", "install", "--no-compile", *flags]
    output_of(*pip, source, "onnxruntime>=1.24", folder=folder, **variables)
    return programs


def assert_all_of_it_works(programs, model, folder):
    python = programs / "python"
    np.save(folder / "x.npy", [-1, 3])
    output_of(programs / "clarion", "run", model, "--input", "x=x.npy", "--output-dir", ".", folder=folder)
    assert np.load(folder / "output_0.npy").tolist() == [0, 3]
    script = "import clarion; print(*clarion.Model('model.onnx').run(x=[-1, 3])['y'])"
    assert output_of(python, "-c", script, folder=folder) == "0.0 3.0\n"
    assert output_of(python, "-c", ON_THE_PROVIDER, folder=folder) == "0.0 3.0\n"

    flags = output_of(python, "-m", "clarion.config", "--flags", folder=folder).split()
    output_of("cc", HERE / "c/main.c", *flags, folder=folder)
    assert output_of("./a.out", model, folder=folder) == "0 3\n"
    package = Path(output_of(python, "-m", "clarion.config", "--prefix", folder=folder).strip())
    for language in ("c", "cpp"):
        assert_cmake_finds(package, language, model, folder)
    assert {path.name for path in package.glob("include/clarion/*")} == {
        path.name for path in ROOT.glob("api/clarion/*")
    }

    (folder / "empty").mkdir()
    (folder / "empty/libOpenCL.so.1").touch()  # It hides the system's, and cannot be loaded.
    told = output_of(python, "-c", WITHOUT_A_LOADER, folder=folder, LD_LIBRARY_PATH=str(folder / "empty"))
    assert "apt install pocl-opencl-icd ocl-icd-libopencl1" in told


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """The script fails unless auditwheel accepts the wheel."""
    folder = tmp_path_factory.mktemp("published")
    output_of(ROOT / "scripts/wheel", folder, folder=ROOT)
    return folder


@pytest.fixture(scope="module")
def wheel(published):
    (path,) = published.glob("clarion-*-py3-none-manylinux_2_28_*.whl")
    return path


@pytest.mark.slow
def test_the_contents_of_the_wheel(wheel, tmp_path):
    shutil.unpack_archive(wheel, tmp_path, "zip")
    assert_searches_only_beside_itself(tmp_path)
    assert {path.name for path in tmp_path.rglob("*.so*")} == {"libclarion.so", "libclarion_ort.so"}
    (installed,) = importlib.metadata.distributions(path=[str(tmp_path)])
    assert (ROOT / "README.md").read_text() in installed.read_text("METADATA")
    (backend,) = installed.entry_points.select(group="torch_dynamo_backends")
    assert (backend.name, backend.value) == ("clarion", "clarion._torch:backend")
    sources = {path.relative_to(ROOT / "src/python") for path in ROOT.glob("src/python/**/*.py")}
    assert {path.relative_to(tmp_path) for path in tmp_path.rglob("*.py")} == sources


@pytest.mark.slow
def test_the_wheel(wheel, model, tmp_path):
    programs = install(wheel.as_uri(), tmp_path)
    assert_all_of_it_works(programs, model, tmp_path)
    path = f"{programs}:{os.environ['PATH']}"
    demo = output_of(ROOT / "scripts/demo", "--work-dir", tmp_path, folder=tmp_path, PATH=path)
    assert f"$ {programs}/clarion run" in demo
    assert "%  espresso" in demo


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["sdist", "git"])
def test_an_install_from_source(kind, request, model, tmp_path):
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
    source = f"git+{ROOT.as_uri()}"
    if kind == "sdist":
        source = next(request.getfixturevalue("published").glob("*.tar.gz")).as_uri()
    assert_all_of_it_works(install(source, tmp_path, "--no-cache-dir", **sharing), model, tmp_path)


@pytest.mark.slow
def test_an_install_that_would_lack_the_provider_stops(tmp_path):
    (tools := tmp_path / "tools").mkdir()
    for tool in Path("/usr/bin").iterdir():
        if tool.name != "micromamba":
            (tools / tool.name).symlink_to(tool)
    with pytest.raises(AssertionError, match="Install micromamba"):
        install(f"git+{ROOT.as_uri()}", tmp_path, "--no-cache-dir", PATH=str(tools), CONDA_PREFIX="")
