"""Times the import and compilation of 20 and of 200 blocks in a row on CLARION_DEVICE, without kernel builds.

Usage: python -m benchmarks.long_models    with onnx and clarion on the path.
"""

import tempfile
import time
from pathlib import Path

import onnx.parser

import clarion

LISTS = {"zero": 0, "one": 1, "three": 3, "seven": 7, "back": -2, "end": 2**63 - 1}
CONSTANTS = ", ".join(f"int64[1] {name} = {{{value}}}" for name, value in LISTS.items())

# Each makes NEW of OLD, and ends its other names with #. OLDER is the value before OLD.
BLOCKS = {
    "slice, pad and roll": """cut# = Slice(OLD, one, back)
        pads# = Concat<axis = 0>(one, one)
        padded# = Pad(cut#, pads#)
        tail# = Slice(padded#, back, end)
        head# = Slice(padded#, zero, back)
        NEW = Concat<axis = 0>(tail#, head#)""",
    "pad to whole windows, roll and crop": """size# = Shape(OLD)
        rest# = Mod(size#, seven)
        missing# = Sub(seven, rest#)
        extra# = Mod(missing#, seven)
        pads# = Concat<axis = 0>(zero, extra#)
        padded# = Pad(OLD, pads#)
        tail# = Slice(padded#, three, end)
        head# = Slice(padded#, zero, three)
        rolled# = Concat<axis = 0>(tail#, head#)
        cut# = Slice(rolled#, zero, size#)
        NEW = Sub(OLD, cut#)""",
    "sizes that never repeat": """size# = Shape(OLD)
        third# = Div(size#, three)
        cut# = Slice(OLD, third#, back)
        sparse# = Slice(OLD, one, end, zero, three)
        NEW = Concat<axis = 0>(sparse#, cut#, flags_as_floats)""",
    "Ifs": """NEW = If(FLAG) <then_branch = yes () => (float[] a#) { a# = Sin(OLD) },
        else_branch = no () => (float[] b#) { b# = Neg(OLD) }>""",
    "Ifs that skip": """NEW = If(FLAG) <then_branch = yes () => (float[] a#) { a# = Sin(OLD) },
        else_branch = no () => (float[] b#) { b# = Neg(OLDER) }>""",
}


def chain_of(block: str, count: int) -> str:
    """A graph in ONNX's text syntax."""
    body = "flags_as_floats = Cast<to = 1>(flags) v0 = Identity(x) "
    for index in range(count):
        names = {
            "OLDER": f"v{max(index - 1, 0)}",
            "OLD": f"v{index}",
            "NEW": f"v{index + 1}",
            "FLAG": "flag#",
        }
        text = f"at# = Constant<value_int = {index % 3}>() flag# = Gather(flags, at#) {BLOCKS[block]} "
        for word, name in (names | {"#": str(index)}).items():
            text = text.replace(word, name)
        body += text
    return f"(float[n] x, bool[3] flags) => (float[] y) <{CONSTANTS}> {{ {body} y = Identity(v{count}) }}"


def seconds_to_compile(engine: clarion.Engine, graph: str) -> float:
    """Processor time: the best of three, after a compilation that builds the kernels."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        onnx.save(onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 17]> chain {graph}'), path)
        programs, times = [], []
        for _ in range(4):
            start = time.process_time()
            programs.append(clarion.Program(engine, clarion.load_onnx(path)))
            times.append(time.process_time() - start)
    return min(times[1:])


def main() -> None:
    engine = clarion.Engine()
    print(engine.device.name)
    for block in BLOCKS:
        few, many = (seconds_to_compile(engine, chain_of(block, count)) for count in (20, 200))
        print(
            f"{block}: {few:.3f} s for 20, {many:.3f} s for 200, {many / few:.1f} times as long", flush=True
        )


if __name__ == "__main__":
    main()
