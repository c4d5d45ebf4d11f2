"""Losses, as functions of arrays. They take float32 logits, and the caller weights them."""
