import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxssl import nets
from jaxssl.losses.classification import cross_entropy
from jaxssl.methods import Augment, SelfTraining, StrongAugment
from jaxssl.methods.committee import Committee
from jaxssl.nets.layers import Linear

KEY = jax.random.key(0)
UNCHANGED = StrongAugment(colour=0.0, warp=Augment(), cutout=0.0)
LINEAR = {"classifier": nets.MlpClassifier(hidden=()), "strong": UNCHANGED, "kept": 1.0}


def test_the_averaged_weights_teach(small_problem):
    method, state, batch, _ = small_problem(SelfTraining, **LINEAR)
    player, x = state.classifier, batch["unlabelled"].views[0]
    contrary = player.averaged._replace(params=jax.tree.map(jnp.negative, player.params))
    state = state.replace(classifier=player._replace(averaged=contrary))
    logits = Committee(method.classifier, state.setup).member(None, player.params[0], x).logits
    expected = cross_entropy(logits, logits.argmin(axis=-1), smoothing=0.1).mean()
    _, metrics = method.step(KEY, state, batch, jnp.float32(0))
    assert metrics["c/pseudo_label"] == pytest.approx(float(expected), rel=1e-5)


def test_the_balance_term_fades(small_problem):
    method, state, batch, _ = small_problem(SelfTraining, **LINEAR, balance_fades=True)
    for progress, weight in ((0.0, 0.5), (0.5, 0.25), (1.0, 0.0)):
        found = jax.device_get(method.step(KEY, state, batch, jnp.float32(progress))[1])
        rest = found["c/labelled"] + 3 * found["c/pseudo_label"]
        assert found["c/loss"] == pytest.approx(rest + weight * found["c/balance"], rel=1e-5)


def test_the_first_phase_reads_no_unlabelled_example(small_problem):
    method, state, batch, _ = small_problem(SelfTraining, unlabelled_from=1.0)
    assert method.phases() == {0.0: method}
    assert len(batch["more"].y) == round(0.7 * len(batch["unlabelled"].y))
    step = jax.jit(lambda batch: method.step(KEY, state, batch, jnp.float32(0)))
    chex.assert_trees_all_equal(step(batch), step(batch | {"unlabelled": None}))


def test_a_mirror_image_gets_the_same_prediction(small_problem):
    method, state, _, reference = small_problem(SelfTraining, **LINEAR)
    p, q = (method.predict(state, x) for x in (reference.x, reference.x[:, :, ::-1]))
    np.testing.assert_allclose(p, q, atol=1e-6)
    assert p.std(axis=0).min() > 0.01


def test_an_identity_layer_starts_by_passing_its_input_on():
    x = np.random.default_rng(0).random((5, 5, 2, 8), np.float32)
    y, _ = jax.jit(Linear(12, 3, identity=True).init_with_output)(KEY, x)
    np.testing.assert_allclose(y[..., :8], x, atol=1e-4)
    assert y[..., 8:].std() > 0.1
