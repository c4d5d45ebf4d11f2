"""Sources, the label draw, augmentation and the feeds."""
