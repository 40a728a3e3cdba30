"""Classifies a photograph with a pretrained ResNet. Run it with scripts/demo."""
