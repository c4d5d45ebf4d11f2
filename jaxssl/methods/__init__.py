"""The methods: hyperparameters and pure functions, one file each."""

from jaxssl.methods.etgan import EnhancedTGAN, Weights
from jaxssl.methods.players import Adam

METHODS = (EnhancedTGAN,)
SETTINGS = (*METHODS, Adam, Weights)  # What config.json may name.

__all__ = ["METHODS", "SETTINGS", "Adam", "EnhancedTGAN", "Weights"]
