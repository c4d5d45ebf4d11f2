"""Semi-supervised GANs in JAX and Flax. Importing this package loads nothing heavy."""

import time

__version__ = "0.2.0"
IMPORTED_AT = time.time()
KEEP_STARTS = "JAXSSL_KEEP_STARTS"  # An environment variable; see `train.kept`.


def __getattr__(name: str) -> object:
    """The estimator is imported when it is asked for, so that the commands start at once."""
    if name != "SemiSupervisedClassifier":
        raise AttributeError(f"module 'jaxssl' has no attribute {name!r}")

    from jaxssl.estimator import SemiSupervisedClassifier

    return SemiSupervisedClassifier
