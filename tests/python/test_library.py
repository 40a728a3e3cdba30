"""What the shared library shows to the programs that link it."""

import re
import subprocess
from pathlib import Path

import clarion

LIBRARY = Path(clarion.__file__).with_name("libclarion.so")
HEADERS = Path(__file__).parents[2] / "api" / "clarion"


def exported():
    command = ["nm", "--dynamic", "--defined-only", "--demangle", "--format=just-symbols", LIBRARY]
    return set(subprocess.check_output(command, text=True).splitlines())


def test_it_has_a_soname_and_needs_only_the_loader_protobuf_and_the_runtimes():
    dynamic = subprocess.check_output(["readelf", "--dynamic", LIBRARY], text=True)
    assert f"[libclarion.so.{clarion.__version__.split('.')[0]}]" in dynamic
    needed = set(re.findall(r"NEEDED.*\[lib(.*?)\.so", dynamic))
    assert needed <= {"OpenCL", "protobuf-lite", "stdc++", "gcc_s", "m", "c"}


def test_it_exports_each_c_function_and_no_other():
    text = "".join(header.read_text() for header in HEADERS.glob("*.h"))
    declared = set(re.findall(r"^CLARION_C_API [^(]*\b(clarion_\w+)\(", text, re.MULTILINE))
    assert {symbol for symbol in exported() if "::" not in symbol} == declared


def test_it_exports_only_public_names_of_cpp():
    text = "".join(header.read_text() for header in HEADERS.glob("*.hpp"))
    public = set(re.findall(r"\w+", text)) - {"Impl"}
    for symbol in exported():
        if "::" in symbol:
            name = re.match(r"(?:[a-z ]+ for )?(clarion::[\w:~]+)", symbol)
            assert name, symbol
            assert {word for word in re.findall(r"\w+", name[1]) if word != "operator"} <= public, symbol
