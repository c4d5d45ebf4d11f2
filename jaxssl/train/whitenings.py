"""A state's whitening, kept on disk. Fitting it takes longer than the rest of a repeated start."""

import hashlib
from threading import Thread
from typing import Any

import jax
import numpy as np
from flax.serialization import from_bytes, to_bytes

from jaxssl.data.whitening import Whitening
from jaxssl.methods.base import State
from jaxssl.ops.backend import COMPILER_OPTIONS
from jaxssl.train import kept


def whitenings_in(state: State) -> list[Whitening]:
    """Most states have none."""
    return list(filter(_is_whitening, jax.tree.leaves(state, _is_whitening)))


def with_whitenings(state: State, whitenings: list[Whitening]) -> State:
    """Under `jit`, those that are replaced are not computed."""
    left = list(whitenings)
    return jax.tree.map(
        lambda node: left.pop(0) if left and _is_whitening(node) else node,
        state,
        is_leaf=_is_whitening,
    )


def kept_whitenings(init: Any, *arguments: Any) -> list[Whitening]:
    """Those of `init(*arguments)`. They are named by the program that fits them and its input."""
    lowered = jax.jit(lambda *arguments: whitenings_in(init(*arguments))).lower(*arguments)
    digest = hashlib.sha256(lowered.as_text().encode())
    for leaf in jax.tree.leaves(arguments):
        digest.update(np.ascontiguousarray(leaf))
    name = f"{digest.hexdigest()}.whitening"
    if stored := kept.read(name):
        return from_bytes(lowered.out_info, stored)
    fitted = lowered.compile(COMPILER_OPTIONS)(*arguments)
    Thread(target=lambda: kept.write(name, to_bytes(fitted))).start()  # It is not ready yet.
    return fitted


def _is_whitening(node: Any) -> bool:
    return isinstance(node, Whitening)
