"""EnhancedTGAN's step in PyTorch: the same networks, batches, terms and number of passes."""
