"""Text generation."""

import contextlib
import ctypes
import functools
import json
import operator
import secrets
import threading
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from clarion._engine import BuildProgress, Engine
from clarion._library import Error, FilePath, Handle, Status, ask, call, encode
from clarion._types import Array, Attributes, address_of

_ONNX_FILES = ("model.onnx", "onnx/model.onnx", "decoder_with_past_model.onnx")
_CONTEXT_KEYS = ("context_length", "max_position_embeddings", "n_positions")
_KEPT_CONVERSATIONS = 4


class _Generator(Handle):
    _c_name = "generator"


class _Sequence(Handle):
    _c_name = "sequence"
    # The tokens that it has read or given.
    text: list[int]


def _read_json(path: Path) -> dict[str, Any]:
    """Empty for a file that does not exist."""
    try:
        return dict(json.loads(path.read_bytes())) if path.exists() else {}
    except (TypeError, ValueError) as error:
        raise Error(Status.INVALID_FILE, f"{path} holds no JSON object: {error}") from None


def _token_array(tokens: Iterable[int]) -> Array:
    if isinstance(tokens, str | bytes):
        raise TypeError("expected token ids, not text; `chat` takes text, and `tokenizer` encodes it")
    return np.array([operator.index(token) for token in tokens], np.int64)


def _shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (left, right) in pairs if left != right), min(len(first), len(second)))


class LanguageModel:
    """A decoder in a folder, as ONNX Runtime GenAI's model builder or Optimum exports it.

    Any thread may generate, and generations that overlap share their steps. A prompt that begins like a
    recent text is read only from where the two differ; `tokens_read` counts what was. `context` is the most
    tokens of one text, by default as the model's files say. The other keywords are those of `Program`.
    """

    def __init__(
        self,
        folder: FilePath,
        device: Engine | str | int = "",
        *,
        context: int | None = None,
        on_build_progress: BuildProgress | None = None,
        **options: object,
    ) -> None:
        self.folder = Path(folder)
        if not self.folder.is_dir():
            raise Error(Status.INVALID_FILE, f"{self.folder} is no folder")
        # Later files know better.
        settings = (
            _read_json(self.folder / "config.json")
            | _read_json(self.folder / "generation_config.json")
            | _read_json(self.folder / "genai_config.json").get("model", {})
        )
        names = [name] if (name := settings.get("decoder", {}).get("filename")) else _ONNX_FILES
        file = next((self.folder / name for name in names if (self.folder / name).is_file()), None)
        if file is None:
            raise Error(
                Status.INVALID_FILE, f"{self.folder} has no {names[0]}; export the model to ONNX first"
            )
        if context is None:
            context = next((settings[key] for key in _CONTEXT_KEYS if key in settings), None)
        if context is None:
            raise Error(
                Status.INVALID_FILE,
                f"no config.json in {self.folder} states the model's context; give `context`",
            )
        stop = settings.get("eos_token_id")
        self.stop_tokens: list[int] = [stop] if isinstance(stop, int) else list(stop or [])
        self.engine = (
            device if isinstance(device, Engine) else Engine(device, on_build_progress=on_build_progress)
        )
        self.tokens_read = 0
        self._generator = _Generator._made_by(
            "generator_create", self.engine, encode(file), operator.index(context), Attributes(options)
        )
        self._idle: list[_Sequence] = []
        # Reentrant, since the garbage collector may end an abandoned generation at any time.
        self._lock = threading.RLock()

    @functools.cached_property
    def tokenizer(self) -> Any:
        """The folder's tokenizer, from Hugging Face's transformers."""
        if not (self.folder / "tokenizer_config.json").is_file():
            raise Error(Status.INVALID_FILE, f"{self.folder} has no tokenizer_config.json")
        try:
            import transformers
        except ImportError as error:
            raise ImportError("text needs a tokenizer: pip install 'clarion[chat]'") from error
        return transformers.AutoTokenizer.from_pretrained(self.folder)

    def generate(
        self,
        token_ids: Iterable[int],
        max_tokens: int | None = None,
        *,
        temperature: float = 0.0,
        top_k: int = 0,
        top_p: float = 1.0,
        seed: int | None = None,
        stop_tokens: Iterable[int] | None = None,
    ) -> Generator[int, None, None]:
        """Reads the prompt, and yields the tokens after it, up to and including a stop token.

        It is greedy unless there is a temperature. Closing the iterator, or dropping it, cancels the rest.
        """
        sampling = {
            "temperature": float(temperature),
            "top_k": top_k,
            "top_p": float(top_p),
            "seed": secrets.randbits(63) if seed is None else seed,
            "stop_tokens": _token_array(self.stop_tokens if stop_tokens is None else stop_tokens).tolist(),
        } | ({} if max_tokens is None else {"max_tokens": max_tokens})
        tokens = self._continue(_token_array(token_ids), sampling)
        next(tokens)
        return tokens

    def chat(
        self, messages: Sequence[Mapping[str, str]], max_tokens: int | None = None, **sampling: Any
    ) -> Generator[str, None, None]:
        """Yields the answer in pieces. Messages have a "role" and a "content". See `generate` for more."""
        prompt = self.tokenizer.apply_chat_template(
            list(messages), add_generation_prompt=True, return_dict=True
        )
        return self._decode(self.generate(prompt["input_ids"], max_tokens, **sampling))

    def logits(self, token_ids: Iterable[int]) -> Array:
        """The scores of the token after these."""
        prompt = _token_array(token_ids)
        scores = np.empty(ask(ctypes.c_int64, "generator_vocabulary", self._generator).value, np.float32)
        with self._sequence_for(prompt.tolist()) as sequence:
            call("sequence_logits", sequence, address_of(prompt), len(prompt), address_of(scores))
            sequence.text = prompt.tolist()
        return scores

    def _continue(self, prompt: Array, sampling: Mapping[str, object]) -> Generator[int, None, None]:
        """Its first item only says that the prompt has been read."""
        with self._sequence_for(prompt.tolist()) as sequence:
            read = ask(
                ctypes.c_int64,
                "sequence_start",
                sequence,
                address_of(prompt),
                len(prompt),
                Attributes(sampling),
            )
            sequence.text = prompt.tolist()
            with self._lock:
                self.tokens_read += read.value
            yield -1
            while (token := ask(ctypes.c_int64, "sequence_next", sequence).value) >= 0:
                sequence.text.append(token)
                yield token

    def _decode(self, tokens: Generator[int, None, None]) -> Generator[str, None, None]:
        from tokenizers.decoders import DecodeStream

        stream = DecodeStream(skip_special_tokens=True)
        with contextlib.closing(tokens):
            for token in tokens:
                if piece := stream.step(self.tokenizer.backend_tokenizer, token):
                    yield piece

    @contextlib.contextmanager
    def _sequence_for(self, prompt: list[int]) -> Iterator[_Sequence]:
        """Lends the idle sequence that shares the longest beginning with the prompt."""
        with self._lock:
            sequence = max(self._idle[::-1], key=lambda each: _shared_length(each.text, prompt), default=None)
            if sequence:
                self._idle.remove(sequence)
        if sequence is None:
            sequence = _Sequence._made_by("sequence_create", self._generator)
            sequence.text = []
        try:
            yield sequence
        finally:
            call("sequence_cancel", sequence)
            with self._lock:
                self._idle = [*self._idle, sequence][-_KEPT_CONVERSATIONS:]
