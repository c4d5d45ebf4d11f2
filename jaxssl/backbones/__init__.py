"""Pretrained networks that turn photos into features. They are never trained here."""

DEFAULT = "facebook/dinov2-small"
SIDE = 224  # Of the square RGB images that every backbone takes.
