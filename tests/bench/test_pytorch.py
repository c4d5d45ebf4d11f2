"""The PyTorch twin does the same work: equal losses from equal weights, data and noise."""

from contextlib import nullcontext
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxssl import ops
from jaxssl.config.files import find_config, load_config
from jaxssl.methods import Wgran
from jaxssl.types import BatchSizes, Examples, Setup

pytestmark = pytest.mark.torch


def fixed_uniform(shape):
    return np.random.default_rng(shape).uniform(0.01, 0.99, shape).astype(np.float32)


@pytest.mark.parametrize(
    ("name", "shape"), [("mnist_etgan", (28, 28, 1)), ("cifar_etgan", (32, 32, 3))]
)
@pytest.mark.parametrize("kind_of_ops", [ops.plain, nullcontext])
def test_losses_and_gradients_agree(name, shape, kind_of_ops, monkeypatch):
    import torch

    from bench.pytorch import nets
    from bench.pytorch.etgan import Game

    method = replace(load_config(find_config(name)).method, generated_from=0.0)
    method = replace(method, classifier=method.classifier.clone(width=0.25))
    if kind_of_ops is nullcontext:
        # Adam's first step is the gradient's sign, which rounding flips for tiny entries. G's
        # terms would show that, so the plain case alone checks that G meets updated classifiers.
        optimiser = replace(method.classifier_optimiser, rate=1e-6)
        method = replace(method, classifier_optimiser=optimiser)
    setup = Setup(
        num_examples=100,
        shape=shape,
        num_classes=4,
        batch=BatchSizes(labelled=6, unlabelled=10, generated=8),
    )

    def examples(n, views):
        x = fixed_uniform((1 + views, n, *shape))
        return Examples(x[0], x[1:], np.arange(n) % 3, np.arange(n))

    batch = {"labelled": examples(6, 1), "unlabelled": examples(10, 2)}
    state = jax.jit(method.init, static_argnums=1)(jax.random.key(0), setup, examples(4000, 0))
    game = Game(method, state, "cpu", bfloat16=False, compiled=False)

    # On both sides, noise becomes a function of its shape in jaxssl's layout.
    def uniform(_, shape, low=0.0, high=1.0):
        return jnp.asarray(low + (high - low) * fixed_uniform(shape))

    def in_layout(x, axes):
        axes = axes if x.ndim == 4 else (0, 1)
        return torch.tensor(fixed_uniform(tuple(x.permute(axes).shape))).permute(*np.argsort(axes))

    monkeypatch.setattr(ops.Noise, "uniform", uniform)
    monkeypatch.setattr(jax.random, "permutation", lambda _, n: jnp.arange(n))
    monkeypatch.setattr(nets, "uniform_like", lambda x: in_layout(x, (2, 3, 0, 1)))
    monkeypatch.setattr(
        nets, "normal_like", lambda x: torch.special.ndtri(in_layout(x, (0, 2, 3, 1)))
    )
    z = torch.tensor(fixed_uniform((8, method.latent_size))) * 2 - 1
    monkeypatch.setattr(game, "draw", lambda: (z, torch.arange(8) % 4))

    (x, views, y, _), unlabelled = batch["labelled"], batch["unlabelled"]
    x, view, u, u_views = (torch.tensor(a).movedim(-1, -3) for a in (x, views[0], *unlabelled[:2]))
    with kind_of_ops():
        state, expected = jax.jit(method.step)(jax.random.key(1), state, batch, jnp.float32(0.6))
    found = game.step(x, view, torch.tensor(y), u, u_views, progress=0.6)
    assert {k: v.item() for k, v in found.items()} == pytest.approx(
        {k: v.item() for k, v in expected.items()}, rel=2e-3, abs=1e-4
    )
    for player in ("discriminator", "classifiers", "generator"):
        # Adam's first moments hold the gradients. Sorted, they do not depend on the layout.
        ours = jax.tree.leaves(getattr(state, player).optimiser.mu)
        theirs = [moments["exp_avg"] for moments in getattr(game, player).adam.state.values()]
        a, b = (np.sort(np.concatenate([np.ravel(m) for m in side])) for side in (ours, theirs))
        assert np.linalg.norm(a - b) < 0.01 * np.linalg.norm(a)


@pytest.mark.parametrize("twin", ["Game", "SharingGame"])
def test_the_zero_shot_twin_agrees(twin, small_problem, monkeypatch):
    import torch

    from bench.pytorch import wgran

    method, state, batch, _ = small_problem(Wgran, centred=True, embedding_scale=0.5)
    game = getattr(wgran, twin)(method, state, "cpu", bfloat16=False, compiled=False)

    def uniform(_, shape, low=0.0, high=1.0):
        return jnp.asarray(low + (high - low) * fixed_uniform(shape))

    monkeypatch.setattr(ops.Noise, "uniform", uniform)
    monkeypatch.setattr(game, "mixes", lambda *shape: torch.tensor(fixed_uniform(shape)))
    monkeypatch.setattr(game, "noise", lambda *shape: torch.special.ndtri(game.mixes(*shape)))
    x = torch.tensor(np.stack([examples.views[0] for examples in batch.values()])).flatten(2)
    y = torch.tensor(np.stack([examples.y for examples in batch.values()])).long()
    state, expected = jax.jit(method.step)(jax.random.key(1), state, batch, jnp.float32(0.6))
    found = game.step(x, y, progress=0.6)
    assert {k: v.item() for k, v in found.items()} == pytest.approx(
        {k: v.item() for k, v in expected.items()}, rel=1e-3, abs=1e-5
    )
    players = state.critic, state.generator, state.reconstructor
    for ours, theirs in zip(players, (game.critic, game.generator, *game.others), strict=True):
        moments = (
            jax.tree.leaves(ours.optimiser.mu),
            [m["exp_avg"] for m in theirs.adam.state.values()],
        )
        a, b = (np.sort(np.concatenate([np.ravel(m) for m in side])) for side in moments)
        assert np.linalg.norm(a - b) < 1e-3 * np.linalg.norm(a)
