"""The sweep's list. An architecture joins it before it is timed, and stays in it if it loses."""

from dataclasses import dataclass

from benchmarks.inputs import MakeItem, clicks, image, noisy, sentence, signal, spectrogram, translation


@dataclass(frozen=True)
class Architecture:
    """The module of this package that is named `library` builds it."""

    task: str
    library: str
    make_item: MakeItem
    large_batch: int
    # Its code loops over the items, so that an export holds for one batch size alone.
    fixes_batch: bool = False
    # The library's own initial weights make a good check.
    keeps_weights: bool = False


def square(side: int) -> MakeItem:
    return image(3, side, side)


ARCHITECTURES = {
    "densenet121": Architecture("Classification", "torchvision", square(224), 64),
    "inception-v3": Architecture("Classification", "torchvision", square(299), 64),
    "regnet-y": Architecture("Classification", "torchvision", square(224), 64),
    "shufflenet-v2": Architecture("Classification", "torchvision", square(224), 64),
    "mobilenet-v3": Architecture("Classification", "torchvision", square(224), 64),
    "efficientnet-v2": Architecture("Classification", "torchvision", square(384), 32),
    "swin-t": Architecture("Classification", "torchvision", square(224), 64, keeps_weights=True),
    "res2net50": Architecture("Classification", "timm", square(224), 64),
    "resnest26": Architecture("Classification", "timm", square(224), 64),
    "hrnet": Architecture("Classification", "timm", square(224), 64),
    "mobilevit": Architecture("Classification", "timm", square(256), 64),
    "levit": Architecture("Classification", "timm", square(224), 64),
    "mlp-mixer": Architecture("Classification", "timm", square(224), 64),
    "poolformer": Architecture("Classification", "timm", square(224), 64),
    "eva02": Architecture("Classification", "timm", square(224), 64, keeps_weights=True),
    "xcit": Architecture("Classification", "timm", square(224), 64),
    "cait": Architecture("Classification", "timm", square(224), 64),
    "fastvit": Architecture("Classification", "timm", square(256), 64),
    "mixnet": Architecture("Classification", "timm", square(224), 64),
    "ssdlite": Architecture("Detection", "torchvision", square(320), 8, fixes_batch=True),
    "faster-rcnn": Architecture("Detection", "torchvision", square(320), 8, fixes_batch=True),
    "detr": Architecture("Detection", "transformers", square(512), 16),
    "deformable-detr": Architecture("Detection", "transformers", square(512), 8),
    "deeplab-v3": Architecture("Segmentation", "torchvision", square(512), 8),
    "lraspp": Architecture("Segmentation", "torchvision", square(512), 16),
    "segformer": Architecture("Segmentation", "transformers", square(512), 16),
    "depth-anything": Architecture("Depth", "transformers", square(518), 8),
    "dpt": Architecture("Depth", "transformers", square(384), 8),
    "glpn": Architecture("Depth", "transformers", image(3, 480, 640), 8),
    "swin2sr": Architecture("Super-resolution", "transformers", square(64), 16, keeps_weights=True),
    "esrgan": Architecture("Super-resolution", "papers", square(128), 8),
    "ddpm-unet": Architecture("Diffusion", "diffusers", noisy(3, 32), 64, keeps_weights=True),
    "latent-unet": Architecture(
        "Diffusion", "diffusers", noisy(4, 64, prompt_width=768), 8, keeps_weights=True
    ),
    "dit": Architecture("Diffusion", "diffusers", noisy(4, 32), 32, keeps_weights=True),
    "vae-decoder": Architecture("Diffusion", "diffusers", image(4, 32, 32), 8, keeps_weights=True),
    "r2plus1d": Architecture("Video", "torchvision", image(3 * 16, 112, 112), 8),
    "s3d": Architecture("Video", "torchvision", image(3 * 16, 224, 224), 8),
    "mvit": Architecture("Video", "torchvision", image(3 * 16, 224, 224), 8),
    "videomae": Architecture("Video", "transformers", image(3 * 16, 224, 224), 8, keeps_weights=True),
    "wav2vec2": Architecture("Speech in", "transformers", signal(80_000), 16, keeps_weights=True),
    "conformer": Architecture("Speech in", "transformers", signal(80_000), 16, keeps_weights=True),
    "hifi-gan": Architecture("Speech out", "transformers", spectrogram(80, 200), 16),
    "encodec": Architecture("Speech out", "transformers", spectrogram(128, 150), 16),
    "deberta-v3": Architecture("Text encoders", "transformers", sentence(128), 32, keeps_weights=True),
    "modernbert": Architecture("Text encoders", "transformers", sentence(256), 32, keeps_weights=True),
    "distilroberta": Architecture("Text encoders", "transformers", sentence(128), 32, keeps_weights=True),
    "clip-text": Architecture("Text encoders", "transformers", sentence(77), 64, keeps_weights=True),
    "t5": Architecture("Encoder-decoders", "transformers", translation(128, 32), 32, keeps_weights=True),
    "bart": Architecture("Encoder-decoders", "transformers", translation(128, 32), 32, keeps_weights=True),
    "dlrm": Architecture("Recommenders", "papers", clicks(), 2048),
    "deep-cross": Architecture("Recommenders", "papers", clicks(), 2048),
}
