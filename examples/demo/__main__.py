"""Fetches ResNet-18, runs it on a photograph with `clarion run`, and names what it shows."""

import argparse
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np

from examples.demo import imagenet, resnet

REPOSITORY = "timm/resnet18.a1_in1k"


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="scripts/demo",
        description=__doc__,
        epilog="Other arguments, such as --device and --precision, are passed on to `clarion run`.",
        allow_abbrev=False,
    )
    parser.add_argument("--clarion", default="build/release/bin/clarion", help="the command to run")
    parser.add_argument(
        "--work-dir", type=Path, default="build/demo", help="takes the model, input and output"
    )
    arguments, run_flags = parser.parse_known_args()

    model, image = arguments.work_dir / "resnet18.onnx", arguments.work_dir / "photograph.npy"
    print(f"Model: {REPOSITORY}, from Hugging Face", flush=True)
    resnet.write_resnet(REPOSITORY, model)
    print(f"Photograph: {imagenet.PHOTOGRAPH_CREDIT}")
    np.save(image, imagenet.photograph(resnet.IMAGE_SIZE))

    command = [arguments.clarion, "run", str(model), "--input", f"{resnet.INPUT_NAME}={image}"]
    command += ["--output-dir", str(arguments.work_dir), *run_flags]
    print(f"\n$ {shlex.join(command)}", flush=True)
    if status := subprocess.run(command, check=False).returncode:
        return status

    print("\nThe photograph shows:")
    for name, probability in imagenet.top_classes(np.load(arguments.work_dir / "output_0.npy")[0], 5):
        print(f"{probability:7.1%}  {name}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
