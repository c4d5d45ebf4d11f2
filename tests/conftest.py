"""Tests run on the CPU, with no network, and share compiled programs through a scratch cache."""

import os
import socket
from dataclasses import replace

import pytest

os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.1"

import jax
from hypothesis import settings

from jaxssl.config.files import find_config, load_config
from jaxssl.nets import MlpClassifier, MlpDiscriminator, MlpGenerator
from jaxssl.train.loop import train
from jaxssl.types import BatchSizes

settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def scratch_caches(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))
    folder = os.environ["JAX_COMPILATION_CACHE_DIR"] = str(tmp_path_factory.mktemp("xla"))
    jax.config.update("jax_compilation_cache_dir", folder)


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    def refuse(*arguments, **_):
        pytest.fail(f"a test tried to use the network: {arguments}")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)


@pytest.fixture(scope="session")
def tiny():
    """A short run on digits with two phases, augmentation, batch norm and every term."""
    base = load_config(find_config("digits_etgan"))
    method = replace(
        base.method,
        generator=MlpGenerator(hidden=(16,)),
        discriminator=MlpDiscriminator(hidden=(16,)),
        classifier=MlpClassifier(hidden=(32,), dropout=0.1),
    )
    batch = BatchSizes(labelled=8, unlabelled=16, generated=10)
    return replace(base, method=method, batch=batch, steps=300, log_every=10)


@pytest.fixture(scope="session")
def finished(tiny, tmp_path_factory):
    """The folder and result of an unbroken run of `tiny`. Tests must not change either."""
    workdir = tmp_path_factory.mktemp("finished")
    return workdir, train(tiny, workdir)
