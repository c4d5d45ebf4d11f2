"""Tests run on the CPU, with no network, and share compiled programs through a scratch cache."""

import os
import socket
from dataclasses import replace
from functools import cache

import pytest

os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.1"

import jax
import numpy as np
from hypothesis import settings
from PIL import Image
from safetensors.numpy import save_file

from jaxssl import methods
from jaxssl.config.files import find_config, load_config
from jaxssl.data.reading import Reading, read_source
from jaxssl.main import main
from jaxssl.nets import MlpClassifier, MlpDiscriminator, MlpGenerator
from jaxssl.train.loop import train
from jaxssl.types import BatchSizes, Described, Examples, Setup
from tests.small import SMALL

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


@pytest.fixture(scope="session")
def save_image():
    """Write an array or a Pillow image to a path, making its folders."""

    def save(path, image=None, **options):
        if image is None:  # Colours that differ with the name.
            rng = np.random.default_rng(list(path.name.encode()))
            image = rng.integers(256, size=(6, 8, 3), dtype=np.uint8)
        path.parent.mkdir(parents=True, exist_ok=True)
        (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(path, **options)
        return path

    return save


@pytest.fixture(scope="session")
def small_backbone(tmp_path_factory):
    """A folder with made-up weights of a narrow DINOv2 of two layers."""
    width, rng = 128, np.random.default_rng(0)
    layers = {"embeddings.patch_embeddings.projection": (width, 3, 56, 56), "layernorm": (width,)}
    shapes = {
        "embeddings.cls_token": (1, 1, width),
        "embeddings.position_embeddings": (1, 26, width),
    }
    for block in ("encoder.layer.0", "encoder.layer.1"):
        for name in ("attention.query", "attention.key", "attention.value", "output.dense"):
            layers[f"{block}.attention.{name}"] = width, width
        layers |= {f"{block}.norm{i}": (width,) for i in (1, 2)}
        layers |= {f"{block}.mlp.fc1": (4 * width, width), f"{block}.mlp.fc2": (width, 4 * width)}
        shapes |= {f"{block}.layer_scale{i}.lambda1": (width,) for i in (1, 2)}
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    weights = {k: rng.normal(size=s) / np.prod(s[1:]) ** 0.5 for k, s in shapes.items()}
    folder = tmp_path_factory.mktemp("backbone")
    save_file({k: v.astype(np.float32) for k, v in weights.items()}, folder / "model.safetensors")
    return str(folder)


@pytest.fixture(scope="session")
def command():
    """Run `jaxssl` in this process, and give its status."""
    return lambda *arguments: main(list(map(str, arguments)))


@pytest.fixture(scope="session")
def digit_folder(tmp_path_factory, save_image):
    """Three digits under awkward class names, 12 labels each. A file's name ends in its digit."""
    root, digits = tmp_path_factory.mktemp("digits"), read_source(Reading(source="digits"))
    for digit, name in enumerate(["=zero", "<img src=x>één", "two, $b$"]):
        for i, image in enumerate(digits.train.x[digits.train.y == digit, ..., 0]):
            save_image(root / (name if i < 12 else "unlabelled") / f"{i}_{digit}.png", image)
    (root / "unlabelled" / "cut.jpg").write_bytes(b"")
    return root


@pytest.fixture(scope="session")
def fitted(digit_folder, command, tmp_path_factory):
    """The folder of `jaxssl fit` on `digit_folder`. Tests must not change it."""
    workdir = tmp_path_factory.mktemp("fitted")
    assert command("fit", digit_folder, "--workdir", workdir, "--steps", 300) == 0
    return workdir


SETUP = Setup(
    shape=(8, 8, 1),
    num_classes=3,
    num_examples=200,
    batch=BatchSizes(labelled=6, unlabelled=8, generated=6),
)


def examples(size, views=1, seed=0):
    x = np.random.default_rng([size, seed]).random((views + 1, size, *SETUP.shape), np.float32)
    return Examples(x[0], x[1:], np.arange(size) % SETUP.num_classes, np.arange(size) + 10 * seed)


@pytest.fixture(scope="session")
def small_problem():
    """For a method's class: a narrow instance, its first state, a batch and reference examples."""

    @cache
    def build(kind, **changes):
        method, reference = replace(SMALL[kind], **changes), examples(200)
        setup = SETUP
        if kind is methods.Wgran:
            setup = replace(SETUP, num_classes=4, unseen=(3,))
            reference = Described(*reference, np.eye(4, 5, dtype=np.float32))
        state = jax.jit(method.init, static_argnums=1)(jax.random.key(0), setup, reference)
        streams = enumerate(method.streams(SETUP.batch).items())
        batch = {name: examples(s.size, s.views, seed) for seed, (name, s) in streams}
        return method, state, jax.device_put(batch), reference

    return build
