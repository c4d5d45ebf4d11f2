"""`jaxssl fit` and the estimator: choose a recipe, check it on held-out labels, and train it."""
