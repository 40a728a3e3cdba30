"""Chats with a language model in the terminal: python -m clarion.chat FOLDER"""

import argparse
import contextlib
import sys

from clarion import Error, LanguageModel


def _answer(model: LanguageModel, messages: list[dict[str, str]], temperature: float) -> str:
    """Ctrl-C ends the answer, and not the chat."""
    pieces = []
    with contextlib.suppress(KeyboardInterrupt):
        for piece in model.chat(messages, temperature=temperature):
            pieces.append(piece)
            print(piece, end="", flush=True)
    print()
    return "".join(pieces)


def main() -> None:
    parser = argparse.ArgumentParser("python -m clarion.chat", description="Answers each line that you type.")
    parser.add_argument("folder", help="as ONNX Runtime GenAI's builder or Optimum exports a model")
    parser.add_argument("--device", default="")
    parser.add_argument("--precision", default="model")
    parser.add_argument("--temperature", type=float, default=0)
    options = parser.parse_args()
    messages = []
    try:
        model = LanguageModel(options.folder, options.device, precision=options.precision)
        while True:
            messages.append({"role": "user", "content": input("> ")})
            messages.append({"role": "assistant", "content": _answer(model, messages, options.temperature)})
    except (EOFError, KeyboardInterrupt):
        print()
    except (Error, ImportError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
