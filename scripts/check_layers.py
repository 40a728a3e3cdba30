"""Fails on an include that goes against the layering.

Usage: python3 scripts/check_layers.py FILE...    Paths are relative to the repository's root.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

# What each part uses directly. It may also include whatever those parts may.
USES = {
    "api": [],
    "core": ["api"],
    "formats": ["core"],
    "onnx": ["core"],
    "kernels": [],
    "kernel_selector": ["core", "kernels"],
    "compiler": ["core", "kernel_selector"],
    "loader": [],
    "device": ["core"],
    "measure": ["device"],
    "runtime": ["compiler", "device", "measure"],
    "inspect": ["runtime", "formats"],
    "bench": ["inspect"],
    "src/api": ["onnx", "inspect", "bench"],
    "cli": ["src/api"],
    "ort_plugin": ["src/api"],
    "python": ["api"],
}
UNRESTRICTED_FOLDERS = {"tests", "benchmarks", "examples"}
INTEROP_FILES = {"api/clarion/opencl.hpp", "api/clarion/opencl.h"}
# The headers of src/device that bring OpenCL's with them. Only the sources there may include them.
OPENCL_BEARERS = {"device/calls.hpp", "device/usm.hpp"}

INCLUDE = re.compile(r'\s*#\s*include\s*([<"])(.+?)[>"]')


def part_of_file(path: PurePosixPath) -> str:
    if path.parts[0] != "src":
        return path.parts[0]
    return "src/api" if path.parts[1] == "api" else path.parts[1]


def part_of_header(header: str, quoted: bool) -> str | None:
    """None stands for a header of another project, or one beside the including file."""
    folder = header.removeprefix("src/").partition("/")[0]
    if folder == "clarion":
        return "api"
    if not quoted or folder not in USES:
        return None
    return "src/api" if folder == "api" else folder


def reachable(part: str) -> set[str]:
    return {part}.union(*map(reachable, USES[part]))


def brings_opencl(header: str) -> bool:
    return header.startswith(("CL/", "OpenCL/")) or header.removeprefix("src/") in OPENCL_BEARERS


def may_compile_opencl(path: PurePosixPath, header: str) -> bool:
    if part_of_file(path) == "device":
        return path.suffix == ".cpp" or f"device/{path.name}" in OPENCL_BEARERS
    return (str(path) in INTEROP_FILES or part_of_file(path) == "loader") and header == "CL/cl.h"


def objection(path: PurePosixPath, header: str, quoted: bool) -> str | None:
    part = part_of_file(path)
    if ".." in PurePosixPath(header).parts:
        return "name a header from its part's folder, not through '..'"
    if brings_opencl(header) and not may_compile_opencl(path, header):
        return "only the sources of src/device may compile OpenCL's headers, and the interop files CL/cl.h"
    used = part_of_header(header, quoted)
    if used and used not in reachable(part):
        return f"{part} may not use {used}"
    return None


def violations(path: PurePosixPath, text: str) -> Iterator[str]:
    if path.parts[0] in UNRESTRICTED_FOLDERS:
        return
    if part_of_file(path) not in USES:
        yield f"{path}: its folder is not in the table of scripts/check_layers.py"
        return
    for number, line in enumerate(text.splitlines(), start=1):
        if (include := INCLUDE.match(line)) and (reason := objection(path, include[2], include[1] == '"')):
            yield f"{path}:{number}: {include[2]}: {reason}"


if __name__ == "__main__":
    found = [
        line for name in sys.argv[1:] for line in violations(PurePosixPath(name), Path(name).read_text())
    ]
    sys.exit("\n".join(found) or None)
