"""Settings of the whole process. The commands make them; importing the package does not."""

import gc
import logging
import os
import platform
import sys
import warnings

# XLA allocates a step's scratch memory anew at every call. By default glibc gives it back to the
# kernel, and every page faults in again.
_ALLOCATOR = {
    # Keep blocks under 1.5 GiB in one heap.
    "mmap_threshold": 3 * 2**29,
    "trim_threshold": 2**48,
    "arena_max": 1,
    # These caches would pin the sliver that alignment cuts off a block's end. The next block would
    # then not fit in its place, and the heap would grow by one block a step.
    "tcache_count": 0,
    "mxfast": 0,
    # A heap can still hold a few stale blocks, so larger ones are mapped anew, in cheap huge pages.
    "hugetlb": 1,
}
_TUNABLES = ":".join(f"glibc.malloc.{name}={value}" for name, value in _ALLOCATOR.items())


def restart_with_tuned_allocator() -> None:
    """Replace this process by itself under the settings above, which glibc reads only at start."""
    present = os.environ.get("GLIBC_TUNABLES", "")
    if platform.libc_ver()[0] == "glibc" and "glibc.malloc." not in present:
        environment = os.environ | {"GLIBC_TUNABLES": f"{_TUNABLES}:{present}".rstrip(":")}
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], environment)


def _unless_loop_closed(event: "sys.UnraisableHookArgs") -> None:
    """When one write of a checkpoint fails, the others report to Orbax's closed event loop."""
    if str(event.exc_value) != "Event loop is closed":
        sys.__unraisablehook__(event)


def configure_process() -> None:
    """Turn on the compilation cache, shorten tracing, and silence libraries' chatter."""
    gc.set_threshold(50_000)  # Tracing makes millions of objects, and few cycles.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    logging.getLogger("absl").setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", module="PIL")  # Unreadable images get one report of ours.
    sys.unraisablehook = _unless_loop_closed

    import jax

    from jaxssl.data.rows import cache_folder

    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder("xla")))
    if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
    if "JAX_TRACEBACK_IN_LOCATIONS_LIMIT" not in os.environ:
        # A Python stack for every operation takes a third of the time to trace a step.
        jax.config.update("jax_traceback_in_locations_limit", 0)
