"""Choices that depend on the back end."""

import ctypes
import platform
from contextlib import AbstractContextManager
from pathlib import Path

import jax

_MADV_NOHUGEPAGE = 15  # From Linux's mman.h.
# XLA's own loops stop at 256 bits even on a CPU with AVX-512. Other back ends ignore this.
COMPILER_OPTIONS = {"xla_cpu_prefer_vector_width": 512}

# Part of jit's cache key, so a function traced with the fast ops is traced again under `plain`.
_plain = jax.make_user_context(default_value=False)


def plain() -> AbstractContextManager[None]:
    """Trace with the plain twin of every op, as exports and comparisons need."""
    return _plain(True)


def is_plain() -> bool:
    """Whether this is traced under `plain`."""
    return _plain.value


def on_cpu() -> bool:
    """Whether JAX computes on the host."""
    return jax.default_backend() == "cpu"


def use_cpu_ops() -> bool:
    """Whether to trace the ops tuned for XLA's CPU back end."""
    return on_cpu() and not is_plain()


def activation_dtype(precision: str) -> str:
    """Resolve "auto". On a CPU, Winograd in float32 beats any bfloat16 convolution of XLA's."""
    if precision != "auto":
        return precision
    return "float32" if on_cpu() else "bfloat16"


def release_freed_memory() -> None:
    """Give back what loading and compiling left in glibc's heap, before a step adds its scratch."""
    if platform.libc_ver()[0] != "glibc":
        return
    libc = ctypes.CDLL(None)
    # Otherwise the kernel would slowly fill the gaps in again, to make huge pages of them.
    for mapping in Path("/proc/self/maps").read_bytes().splitlines():
        if mapping.endswith(b"[heap]"):
            start, end = (int(address, 16) for address in mapping.split()[0].split(b"-"))
            libc.madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), _MADV_NOHUGEPAGE)
    libc.malloc_trim(0)


def seal(x: jax.Array) -> jax.Array:
    """Stop XLA from fusing across `x`, in the backward pass too.

    A CPU loop that has a reshape or a window fused into it finds each channel by division and
    is not vectorised. One that has a small array fused into it computes that anew for every value.
    This costs nothing where the array has to be written out anyway, and is for the CPU alone.
    """
    return jax.lax.optimization_barrier(x) if use_cpu_ops() else x
