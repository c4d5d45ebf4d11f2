"""Using a trained model: calibrated predictions, their tables, and exports."""
