"""Compiles the kernels of devices that are not here, and holds their parameters and files to each other."""

import functools
import re
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import onnx
import onnx.parser
import pytest

from scripts.compile_kernels import COMPILERS, ROOT, check_syntax, run, write_kernels

FILE = re.compile(r"^// File (\S+)\n(.*?)^// End of file", re.MULTILINE | re.DOTALL)
PARAMETERS = re.compile(r"^// Parameters of (\S+)\n(.*?)\n\n", re.MULTILINE | re.DOTALL)
DEFINITION = re.compile(r"^#define (\w+)(?:\(([^)]*)\))? ?(.*)", re.MULTILINE)
OPENCL_NAME = re.compile(r"CLK_\w+|FLT_\w+|U?INT_MAX|M_\w+_F|INFINITY|NAN|OPENCL|EXTENSION")
WITH_UNITS = ["arc-a770", "max-1100", "rx-7900-xtx", "mi300x"]


def names_in(code):
    """The names of macros that the code uses. Of `PAD_##axis` that is `PAD_`."""
    code = re.sub(r'"(?:\\.|[^"\\\n])*"|//.*|^#(?:define|undef) \w+', " ", code, flags=re.MULTILINE)
    return set(re.findall(r"\b[A-Z][A-Z0-9_]+\b", code))


@functools.cache
def names_in_file(path):
    return names_in((ROOT / path).read_text())


@functools.cache
def names_in_conditions():
    """The names on which the preprocessor decides what is compiled."""
    texts = [path.read_text() for path in ROOT.glob("kernels/**/*.cl")]
    return names_in(
        "\n".join(line for text in texts for line in re.findall(r"^#(?:el)?if .*", text, re.MULTILINE))
    )


class Source:
    def __init__(self, profile, kernel):
        self.profile = profile
        self.kernel = kernel
        self.text = kernel.source.read_text()
        self.files = frozenset(path for path, _ in FILE.findall(self.text))
        self.generated = FILE.sub("", self.text)

    def emulated(self):
        """Without the matrix instruction, which only its vendor's compiler knows."""
        path = self.kernel.source.with_suffix(".emulated.cl")
        path.write_text(self.text.replace("#define IS_EMULATED 0", "#define IS_EMULATED 1"))
        return Source(self.profile, replace(self.kernel, source=path))

    def variant(self):
        """Equal for sources of which the preprocessor keeps the same lines, as far as flags tell."""
        values = DEFINITION.findall(self.generated)
        flags = {
            (name, value if value in ("0", "1") else "")
            for name, _, value in values
            if name in names_in_conditions()
        }
        return self.files, frozenset(flags)


def one_of_each_variant(sources):
    return list({source.variant(): source for source in sources}.values())


def on_matrix_unit(sources):
    return [source for source in sources if "kernels/matrix_unit/unit.cl" in source.files]


def covering(sources):
    """A few sources that hold all the files of all."""
    missing = set().union(*(source.files for source in sources))
    while missing:
        best = max(sources, key=lambda source: (len(source.files & missing), -len(source.text)))
        missing -= best.files
        yield best


def in_parallel(function, sources):
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(function, [source.kernel for source in sources]))


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    @functools.cache
    def sources_for(profile):
        kernels = write_kernels(profile, tmp_path_factory.mktemp(profile), "survey")
        return one_of_each_variant(Source(profile, kernel) for kernel in kernels)

    return sources_for


@pytest.fixture(scope="module")
def sources(survey):
    on_units = [
        source.emulated() for profile in WITH_UNITS for source in covering(on_matrix_unit(survey(profile)))
    ]
    return one_of_each_variant([*survey("h200"), *survey("cpu"), *on_units])


def test_every_file_is_compiled_without_a_warning(sources):
    present = {str(path.relative_to(ROOT)) for path in ROOT.glob("kernels/**/*.cl")}
    assert present - set().union(*(source.files for source in sources)) == set()
    in_parallel(check_syntax, sources)


def test_every_name_that_a_file_uses_is_defined(sources):
    """This also sees the lines that the preprocessor leaves out, and macros that are never expanded."""
    known = defaultdict(set)
    for source in sources:
        defined = set()
        for name, arguments, _ in DEFINITION.findall(source.text):
            defined |= {name, re.sub(r"[XYZ]$", "", name), *re.findall(r"\w+", arguments)}
        for path in source.files:
            known[path] |= defined
    unknown = [(path, name) for path in known for name in names_in_file(path) - known[path]]
    assert [(path, name) for path, name in unknown if not OPENCL_NAME.fullmatch(name)] == []


def test_every_parameter_is_used(sources):
    given, used = set(), set()
    formulas = set(re.findall(r"\b[A-Z_]+(?=\()", (ROOT / "src/core/functions.cpp").read_text()))
    for source in sources:
        names = names_in(source.generated).union(formulas, *map(names_in_file, source.files))
        for path, block in PARAMETERS.findall(source.generated):
            for name, _, _ in DEFINITION.findall(block):
                given.add((path, name))
                if name in names or re.sub(r"[XYZ]$", "", name) in names:
                    used.add((path, name))
    assert len(given) > 100
    assert given - used == set()


def assert_compiles(profile, sources):
    for source, usage in zip(sources, in_parallel(COMPILERS[profile], sources), strict=True):
        assert usage.registers > 0, source.kernel.label


def test_nvidia_assembles_every_file_with_inline_ptx(survey):
    sources = [
        source for source in survey("h200") if any("asm " in code for _, code in FILE.findall(source.text))
    ]
    assert_compiles("h200", list(covering(sources)))


@pytest.mark.parametrize("profile", WITH_UNITS)
@pytest.mark.parametrize("choose", [covering, pytest.param(list, marks=pytest.mark.slow)])
def test_kernels_for_a_matrix_unit_hold_its_instruction_and_spill_nothing(survey, profile, choose):
    sources = list(choose(on_matrix_unit(survey(profile))))
    assert len(sources) >= 2
    for source, usage in zip(sources, in_parallel(COMPILERS[profile], sources), strict=True):
        assert (usage.has_matrix_instruction, usage.spilled_bytes) == (True, 0), source.kernel.label


@pytest.mark.slow
@pytest.mark.parametrize("profile", COMPILERS)
def test_every_file_compiles_for_each_card(survey, profile):
    # libclc has no functions for image objects, so images are compiled in their form for buffers.
    sources = [source for source in survey(profile) if "#define IS_BUFFER 0" not in source.text]
    assert_compiles(profile, list(covering(sources)))


@pytest.mark.parametrize("profile", COMPILERS)
def test_the_script_reports_on_a_models_kernels(profile, tmp_path):
    text = "product (float[512, 256] a, float[256, 512] b) => (float[512, 512] c) { c = MatMul(a, b) }"
    onnx.save(onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 17]>' + text), tmp_path / "m.onnx")
    report = run(
        sys.executable,
        ROOT / "scripts/compile_kernels.py",
        profile,
        tmp_path / "m.onnx",
        "--precision",
        "f16",
    )
    registers, _, local_bytes = re.search(r"(\d+) +(\d+) +(\d+) +\w+ +contraction_", report).groups()
    assert int(registers) >= 32
    assert int(local_bytes) >= 4096
