"""Runs clang-tidy on the project's C++ files, except those that have passed as they are now.

A pass is remembered under a hash of the file, the project headers that it includes, its flags, the
configuration and clang-tidy's version. No absolute path enters the hash, so clones share the cache.

Usage: python3 scripts/cached_clang_tidy.py BUILD_FOLDER    Run it from the repository's root.
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(os.environ["PWD"])  # As CMake spells it, with symbolic links kept.
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "clarion-clang-tidy"
INCLUDE = re.compile(r'^\s*#\s*include\s*[<"](.+?)[>"]', re.MULTILINE)


def project_files(source: Path, include_folders: list[Path]) -> set[Path]:
    """`source` and what it includes, at any depth, from the project's folders."""
    found, pending = {source}, [source]
    while pending:
        file = pending.pop()
        for name in INCLUDE.findall(file.read_text()):
            candidates = {(folder / name).resolve() for folder in [file.parent, *include_folders]}
            headers = {path for path in candidates - found if path.is_file()}
            found |= headers
            pending += headers
    return found


@functools.cache
def tool_identity() -> bytes:
    return subprocess.check_output(["clang-tidy", "--version"]) + (ROOT / ".clang-tidy").read_bytes()


def cache_entry(source: Path, command: str) -> Path:
    words = shlex.split(command)
    folders = [Path(word.removeprefix("-I")) for word in words if word.startswith(f"-I{ROOT}")]
    flags = [word.replace(str(ROOT), "") for word in words if word != "-Werror"]
    digest = hashlib.sha256(tool_identity() + repr(flags).encode())
    for file in sorted(project_files(source, folders)):
        digest.update(hashlib.sha256(file.read_bytes()).digest())
    return CACHE / digest.hexdigest()


def passes(source: Path, command: str, build_folder: Path) -> bool:
    entry = cache_entry(source, command)
    if entry.exists():
        return True
    # The compiler's warnings are the build's business, and Clang does not know all of GCC's flags.
    arguments = ["clang-tidy", "--quiet", "--extra-arg=-w", "-p", str(build_folder), str(source)]
    run = subprocess.run(arguments, capture_output=True, text=True, check=False)
    if run.returncode != 0:
        print(run.stdout or run.stderr, end="", flush=True)
        return False
    entry.touch()
    return True


def main(build_folder: Path) -> int:
    database = json.loads((build_folder / "compile_commands.json").read_text())
    commands = {Path(entry["file"]): entry["command"] for entry in database}
    sources = [source for source in commands if not source.is_relative_to(ROOT / "build")]
    CACHE.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(lambda source: passes(source, commands[source], build_folder), sources))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
