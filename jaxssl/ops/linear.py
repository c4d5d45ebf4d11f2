"""Linear maps whose transpose is written by hand, since the one that autodiff derives is slow."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jaxtyping import Array


def with_transpose(
    apply: Callable[..., Array], result_shape: Callable[..., tuple[int, ...]]
) -> Callable[..., Array]:
    """Tell autodiff that `apply(x, transposed=True, ...)` is the transpose of the plain call.

    `result_shape` takes the shape of `x` and the same hashable keywords. The map must leave the
    last axis alone and accept further ones behind it. Unlike `custom_vjp`, this keeps forward mode.
    """
    primitive = Primitive(apply.__module__.rpartition(".")[2])

    def transpose(cotangent: Array, _: Any, *, transposed: bool, **settings: Any) -> list[Array]:
        cotangent = ad.instantiate_zeros(cotangent)
        return [primitive.bind(cotangent, transposed=not transposed, **settings)]

    def batch(args: tuple[Array], axes: tuple[int], **settings: Any) -> tuple[Array, int]:
        y = primitive.bind(jnp.moveaxis(args[0], axes[0], -2), **settings)
        return y, y.ndim - 2

    primitive.def_impl(apply)
    primitive.def_abstract_eval(
        lambda x, **settings: jax.core.ShapedArray(result_shape(x.shape, **settings), x.dtype)
    )
    mlir.register_lowering(primitive, mlir.lower_fun(apply, multiple_results=False))
    ad.deflinear2(primitive, transpose)
    batching.primitive_batchers[primitive] = batch
    return primitive.bind
