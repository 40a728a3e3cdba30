from collections.abc import Callable

import diffusers
from torch import nn

from benchmarks.seeding import Calling, field_of


def ddpm() -> nn.Module:
    network = diffusers.UNet2DModel(
        block_out_channels=(128, 256, 256, 256),
        down_block_types=("DownBlock2D", "AttnDownBlock2D", "DownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "UpBlock2D", "AttnUpBlock2D", "UpBlock2D"),
        attention_head_dim=None,
    )
    return field_of(network, "sample")


def latent_unet() -> nn.Module:
    """The two outer levels of Stable Diffusion 1.5, with heads of 40 and 80."""
    network = diffusers.UNet2DConditionModel(
        block_out_channels=(320, 640),
        down_block_types=("CrossAttnDownBlock2D",) * 2,
        up_block_types=("CrossAttnUpBlock2D",) * 2,
        layers_per_block=1,
        cross_attention_dim=768,
    )
    return field_of(network, "sample")


def dit() -> nn.Module:
    """DiT-S/2. The step serves as the class too."""
    network = diffusers.DiTTransformer2DModel(num_attention_heads=6, attention_head_dim=64, num_layers=12)
    return Calling(network, lambda network, sample, step: network(sample, step, step).sample)


def vae_decoder() -> nn.Module:
    return diffusers.AutoencoderKL(
        block_out_channels=(128, 256, 512, 512),
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        layers_per_block=2,
    ).decoder


BUILDERS: dict[str, Callable[[], nn.Module]] = {
    "ddpm-unet": ddpm,
    "latent-unet": latent_unet,
    "dit": dit,
    "vae-decoder": vae_decoder,
}
