"""Models of three libraries, unchanged but small, against eager PyTorch."""

import pytest
import timm
import torch
import torchvision
import transformers

from benchmarks.inputs import batch_of, image
from benchmarks.networks import he_initialised
from tests.pytorch.comparing import MARKS, assert_same, on_clarion

pytestmark = MARKS

ENCODER = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}


def images(*shapes):
    return [([torch.from_numpy(batch_of(image(3, *area), batch)["image"])], {}) for batch, *area in shapes]


def any_images():
    return images((2, 64, 64), (3, 96, 80), (5, 72, 104))


def squares():
    return images((2, 32, 32), (3, 32, 32), (5, 32, 32))


def sentences():
    def padded(batch, length):
        mask = (torch.arange(length) < length - torch.arange(batch)[:, None]).long()
        return [], {"input_ids": torch.randint(3, 100, (batch, length)), "attention_mask": mask}

    return [padded(2, 7), padded(3, 12), padded(5, 21)]


MODELS = {
    "resnet": (lambda: he_initialised(torchvision.models.resnet.ResNet(BASIC, [1, 1, 1, 1])), any_images),
    "mobilenet_v2": (
        lambda: he_initialised(torchvision.models.MobileNetV2(10, 0.25, [[1, 16, 1, 1], [6, 32, 2, 2]])),
        any_images,
    ),
    "shufflenet": (
        lambda: he_initialised(torchvision.models.ShuffleNetV2([2, 1, 1], [8, 16, 32, 64, 64], 10)),
        any_images,
    ),
    "convnext": (lambda: timm.create_model("test_convnext", ls_init_value=0.5, depths=(1,) * 4), any_images),
    "efficientnet": (lambda: he_initialised(timm.create_model("test_efficientnet")), any_images),
    "vit": (lambda: timm.create_model("test_vit", img_size=32, depth=2), squares),
    "bert": (lambda: transformers.BertModel(transformers.BertConfig(vocab_size=100, **ENCODER)), sentences),
    "gpt2": (
        lambda: transformers.GPT2LMHeadModel(
            transformers.GPT2Config(vocab_size=100, n_embd=32, n_layer=2, n_head=2, use_cache=False)
        ),
        sentences,
    ),
    "llama": (
        lambda: transformers.LlamaForCausalLM(
            transformers.LlamaConfig(vocab_size=100, num_key_value_heads=1, use_cache=False, **ENCODER)
        ),
        sentences,
    ),
    "t5": (
        lambda: transformers.T5EncoderModel(
            transformers.T5Config(vocab_size=100, d_model=32, d_kv=16, d_ff=64, num_layers=2, num_heads=2)
        ),
        sentences,
    ),
}
BASIC = torchvision.models.resnet.BasicBlock


@pytest.mark.parametrize("name", MODELS)
@torch.no_grad()
def test_three_shapes_take_two_programs(name, runs):
    build, calls = MODELS[name]
    model = build().eval()
    compiled = torch.compile(model, backend="clarion", fullgraph=True)
    for arguments, keywords in calls():
        assert_same(compiled(*arguments, **keywords), model(*arguments, **keywords))
    assert (len(runs), len(set(runs))) == (3, 2)
    assert not any(each.programs[0].blocks for each in runs)


def test_a_pretrained_model_in_one_program_and_without_no_grad(runs):
    model = transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    compiled = on_clarion(model, dynamic=True)
    for _, keywords in sentences():
        assert_same(compiled(**keywords), model(**keywords))
    assert (len(runs), len(set(runs))) == (3, 1)
    model.pooler.dense.weight.data[5, 7] = 9
    assert_same(compiled(**keywords), model(**keywords))
