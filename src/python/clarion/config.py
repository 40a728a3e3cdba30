"""Prints what a C or C++ build needs to use this package's library: python -m clarion.config --flags"""

import argparse
from pathlib import Path


def main() -> None:
    package = Path(__file__).absolute().parent
    libraries = (package / "libclarion.so").resolve().parent
    flags = f"-I{package / 'include'} -L{libraries} -Wl,-rpath,{libraries} -lclarion"
    parser = argparse.ArgumentParser(prog="python -m clarion.config", description=__doc__)
    choice = parser.add_mutually_exclusive_group(required=True)
    choice.add_argument("--flags", dest="answer", action="store_const", const=flags, help="for the compiler")
    choice.add_argument("--prefix", dest="answer", action="store_const", const=package, help="for CMake")
    print(parser.parse_args().answer)


if __name__ == "__main__":
    main()
