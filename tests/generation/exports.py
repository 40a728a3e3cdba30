"""Exports language models with ONNX Runtime GenAI's builder and with Optimum, each from its own packages.

python -m tests.generation.exports NAME... makes those of one exporter. A name is MODEL/FORM.
"""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "build/language-models"

_TINY = {
    "vocab_size": 300,
    "hidden_size": 128,
    "intermediate_size": 256,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 1024,
    "initializer_range": 0.08,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 0,
}
SEEDED = {
    "llama": ("llama", {"tie_word_embeddings": True}),
    "mistral": ("mistral", {"sliding_window": 20}),
    "qwen2": ("qwen2", {}),
    "qwen3": ("qwen3", {"head_dim": 64}),
    "gemma2": (
        "gemma2",
        {"head_dim": 32, "sliding_window": 20, "query_pre_attn_scalar": 24, "attn_logit_softcapping": 5.0},
    ),
    "phi": ("phi", {"num_key_value_heads": 4}),
    "phi3": ("phi3", {"original_max_position_embeddings": 1024}),
}
PRETRAINED = {size: f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M")}
BUILDER_FORMS = {
    "f32": ["fp32", "cpu"],
    "f16": ["fp16", "cuda"],
    "int4": ["int4", "cpu", "accuracy_level=0"],
    "int4-level4": ["int4", "cpu", "accuracy_level=4"],
    "int4-f16": ["int4", "cuda"],
}


def source_of(model):
    """The name or the folder from which transformers loads it."""
    return PRETRAINED.get(model) or str(FOLDER / model / "source")


def exported(*names):
    """The folders of these exports, which are made if they are missing."""
    missing = [name for name in names if not (FOLDER / name).exists()]
    for exporter in ("genai", "optimum"):
        own = [name for name in missing if name.endswith("/optimum") == (exporter == "optimum")]
        if own:
            environment = os.environ | {"PYTHONPATH": str(ROOT / "build/packages" / exporter)}
            subprocess.run(
                [sys.executable, "-m", __spec__.name, *own],
                cwd=ROOT,
                env=environment,
                check=True,
                timeout=1800,
            )
    return [FOLDER / name for name in names]


def seed(model):
    import tokenizers
    import torch
    import transformers

    kind, settings = SEEDED[model]
    torch.manual_seed(0)
    network = transformers.AutoModelForCausalLM.from_config(
        transformers.AutoConfig.for_model(kind, **_TINY | settings)
    )
    with torch.no_grad():
        for vector in (each for each in network.parameters() if each.ndim == 1):
            vector += 0.1 * torch.randn_like(vector)
    network.save_pretrained(source_of(model))
    words = tokenizers.Tokenizer(tokenizers.models.BPE({f"w{index}": index for index in range(300)}, []))
    transformers.PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained(source_of(model))


def export(name):
    model, form = name.split("/")
    if model in SEEDED and not Path(source_of(model)).exists():
        seed(model)
    partial = FOLDER / f"{name}.partial"
    shutil.rmtree(partial, ignore_errors=True)
    if form == "optimum":
        from optimum.exporters.onnx import main_export

        main_export(source_of(model), partial, task="text-generation-with-past", do_validation=False)
    else:
        from huggingface_hub.constants import HF_HUB_CACHE

        precision, provider, *options = BUILDER_FORMS[form]
        sys.argv[1:] = [
            "-i" if model in SEEDED else "-m",
            source_of(model),
            "-o",
            str(partial),
            "-c",
            HF_HUB_CACHE,
        ]
        sys.argv += ["-p", precision, "-e", provider, "--extra_options", "hf_token=false", *options]
        runpy.run_module("onnxruntime_genai.models.builder", run_name="__main__")
    partial.rename(FOLDER / name)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        export(argument)
