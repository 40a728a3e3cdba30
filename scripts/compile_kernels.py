"""Compiles a model's kernels for a device that need not be here, and prints what each uses.

Usage: build/venv/bin/python scripts/compile_kernels.py PROFILE MODEL [FLAG...]

The flags are those of `clarion run`.
Run scripts/test once before, which installs the compilers and builds clarion_write_sources. Intel's figures
are from its driver's own compiler. NVIDIA's are from its assembler behind Clang, and AMD's from Clang, both
with libclc for OpenCL's functions, so their drivers' may differ a little.
"""

import argparse
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WRITER = ROOT / "build/release/bin/clarion_write_sources"
PTXAS = Path(sysconfig.get_path("purelib"), "nvidia/cuda_nvcc/bin/ptxas")
OCLOC = ROOT / "build/ocloc/usr"
LIBCLC = Path("/usr/lib/clc")

# Parameters make some conditions constant, a broadcast ignores an index, and a kernel need not use all that
# it includes. Arrays are zeroed by `{0}`, and a request to unroll a loop of unknown length is harmless.
EXPECTED = ["constant-logical-operand", "tautological-compare", "unused", "missing-braces", "pass-failed"]
WARNINGS = ["-Wall", "-Wundef", "-Werror", *(f"-Wno-{name}" for name in EXPECTED)]
CLANG = ["clang-19", "-x", "cl", "-cl-std=CL1.2", "-Dasm=__asm__", *WARNINGS]
NVPTX = ["-target", "nvptx64-nvidia-nvcl", "-Xclang", "-target-feature", "-Xclang", "+ptx83"]
X86 = ["-target", "x86_64-linux-gnu", "-march=cascadelake"]


class CompilerError(Exception):
    pass


@dataclass(frozen=True)
class Kernel:
    source: Path
    entry_point: str
    resident_groups: str
    needs_sm_90a: str
    label: str


@dataclass(frozen=True)
class Usage:
    """Registers and spills are those of one work-item, but on Intel's cards of one hardware thread."""

    registers: int
    spilled_bytes: int
    local_bytes: int
    has_matrix_instruction: bool


def run(*command: object, text: str = "", **environment: str) -> str:
    """All that the command prints."""
    process = subprocess.run(
        [str(word) for word in command],
        input=text,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env={**os.environ, **environment},
        check=False,
    )
    if process.returncode != 0:
        raise CompilerError(process.stdout)
    return process.stdout


def number(pattern: str, text: str) -> int:
    """Compilers leave out what is zero."""
    found = re.search(pattern, text)
    return int(found[1]) if found else 0


def write_kernels(profile: str, folder: Path, *subject: str) -> list[Kernel]:
    """`subject` is `model` with its arguments, or `survey`."""
    lines = run(WRITER, *subject, "--profile", profile, "--output-dir", folder).splitlines()
    rows = [line.split("\t") for line in lines]
    return [Kernel(folder / name, *fields) for name, *fields in rows]


def check_syntax(kernel: Kernel) -> None:
    target = X86 if "vpdpbusd" in kernel.source.read_text() else [*NVPTX, "-march=sm_90"]
    run(*CLANG, *target, "-fsyntax-only", kernel.source)


def assembly_of(kernel: Kernel, library: str, *target: str) -> str:
    link = ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", LIBCLC / library, "-Wno-linker-warnings"]
    return run(*CLANG, *target, *link, "-O3", "-S", "-o", "-", kernel.source)


def compile_for_nvidia(chip: str, kernel: Kernel) -> Usage:
    # Clang cannot lower libclc's native_exp2 for these cards.
    ptx = assembly_of(kernel, "nvptx64--nvidiacl.bc", *NVPTX, f"-march={chip}", "-Dnative_exp2=exp2")
    if items := re.search(r"reqd_work_group_size\((\d+)", kernel.source.read_text()):  # Clang drops it.
        ptx = re.sub(rf"(\.entry {kernel.entry_point}\([^)]*\))", rf"\1\n.reqntid {items[1]}", ptx)
    edited = kernel.source.with_suffix(".ptx")
    edits = [kernel.entry_point, kernel.resident_groups, kernel.needs_sm_90a]
    edited.write_text(run(WRITER, "edit-ptx", *edits, text=ptx))
    target = "sm_90a" if chip == "sm_90" else chip
    # A profile may allow more local memory than the 48 KiB that the assembler does by default.
    flags = ["--verbose", f"-arch={target}", "--enable-extended-smem=true"]
    report = run(PTXAS, *flags, edited, "-o", edited.with_suffix(".cubin"))
    names = ["registers", "bytes spill stores", "bytes smem"]
    registers, spilled, local = (number(rf"(\d+) {name}", report) for name in names)
    return Usage(registers, spilled, local, "mma.sync" in ptx or "wgmma.mma_async" in ptx)


def compile_for_amd(chip: str, kernel: Kernel) -> Usage:
    target = ["-target", "amdgcn-amd-amdhsa", f"-mcpu={chip}", "-nogpulib"]
    assembly = assembly_of(kernel, "amdgcn--amdhsa.bc", *target)
    names = ["vgpr_count", "vgpr_spill_count", "group_segment_fixed_size"]
    registers, spilled, local = (number(rf"\.{name}:\s+(\d+)", assembly) for name in names)
    return Usage(registers, 4 * spilled, local, "v_wmma_" in assembly or "v_mfma_" in assembly)


def compile_for_intel(chip: str, kernel: Kernel) -> Usage:
    folder = kernel.source.with_suffix("")
    command = [OCLOC / "bin/ocloc", "compile", "-q", "-device", chip, "--format", "zebin"]
    # A driver defines this for a card with the extension, and the offline compiler never does.
    command += ["-options", "-Dcl_intel_subgroup_matrix_multiply_accumulate"]
    libraries = str(OCLOC / "lib/x86_64-linux-gnu")
    folder.mkdir(exist_ok=True)
    dumps = {"IGC_ShaderDumpEnable": "1", "IGC_DumpToCustomDir": str(folder)}
    run(*command, "-file", kernel.source, "-out_dir", folder, LD_LIBRARY_PATH=libraries, **dumps)
    # The binary holds its description as YAML.
    binary = next(folder.glob("*.bin")).read_text(errors="replace")
    patterns = [
        r"grf_count:\s+(\d+)",
        r"type:\s+scratch\s+usage:\s+\w+\s+size:\s+(\d+)",
        r"slm_size:\s+(\d+)",
    ]
    registers, spilled, local = (number(pattern, binary) for pattern in patterns)
    return Usage(
        registers, spilled, local, any("dpas.8x8" in path.read_text() for path in folder.glob("*.asm"))
    )


COMPILERS: dict[str, Callable[[Kernel], Usage]] = {
    "h200": partial(compile_for_nvidia, "sm_90"),
    "rtx-3060": partial(compile_for_nvidia, "sm_86"),
    "rtx-2060": partial(compile_for_nvidia, "sm_75"),
    "arc-a770": partial(compile_for_intel, "acm-g10"),
    "max-1100": partial(compile_for_intel, "pvc"),
    "uhd-620": partial(compile_for_intel, "kbl"),
    "rx-7900-xtx": partial(compile_for_amd, "gfx1100"),
    "mi300x": partial(compile_for_amd, "gfx942"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("profile", choices=COMPILERS)
    parser.add_argument("model", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        kernels = write_kernels(arguments.profile, Path(folder), "model", *arguments.model)
        print("Registers  Spilled bytes  Local bytes  Matrix unit  Kernel")
        for kernel, usage in zip(kernels, pool.map(COMPILERS[arguments.profile], kernels), strict=True):
            sizes = f"{usage.registers:9}  {usage.spilled_bytes:13}  {usage.local_bytes:11}"
            print(f"{sizes}  {'yes' if usage.has_matrix_instruction else 'no':>11}  {kernel.label}")


if __name__ == "__main__":
    try:
        main()
    except (CompilerError, OSError) as error:
        sys.exit(str(error))
