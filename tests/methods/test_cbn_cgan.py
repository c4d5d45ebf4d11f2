import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxssl.methods import CbnCgan
from jaxssl.nets.conditional import ConditionalBatchNorm

KEY = jax.random.key(0)


def test_only_the_real_or_fake_head_sees_the_label(small_problem):
    method, state, batch, _ = small_problem(CbnCgan)
    x, y = batch["labelled"].x, batch["labelled"].y
    heads = jax.jit(lambda y: method._heads(state.setup, state.discriminator.params, x, y))
    (logits, score), (other_logits, other_score) = heads(y), heads(np.sort(y))
    np.testing.assert_array_equal(logits, other_logits)
    assert not np.allclose(score, other_score)


@pytest.mark.parametrize(
    ("variant", "kind", "terms"),
    [
        ("cgan", "conditional", "labelled generated real fake fool semantic"),
        ("dcgan", "unconditional", "labelled generated real fake fool"),
        ("cnn", None, "labelled"),
    ],
)
def test_each_baseline_leaves_its_parts_out(small_problem, variant, kind, terms):
    method, state, batch, _ = small_problem(CbnCgan, variant=variant)
    metrics = jax.eval_shape(method.step, KEY, state, batch, jnp.float32(0))[1]
    assert {name[2:] for name in metrics} == {"loss", *terms.split()}
    assert (method.name(), method.generator_kind()) == (variant, kind)
    assert state.discriminator.params["norm0"]["scale"].ndim == 1
    assert ("from_label" in state.discriminator.params) == (variant == "cgan")


@pytest.mark.parametrize(
    ("within_class", "normal"), [(True, [-1, 1, -1, 1]), (False, np.array([-3, -1, 1, 3]) / 5**0.5)]
)
def test_conditional_batch_norm_by_hand(within_class, normal):
    x, labels = jnp.arange(4.0).reshape(1, 1, 4, 1), jax.nn.one_hot(jnp.array([0, 0, 1, 1]), 3)
    params = {"scale": jnp.array([[1.0], [2], [9]]), "bias": jnp.array([[0.0], [10], [9]])}
    y = ConditionalBatchNorm(within_class).apply({"params": params}, x, labels)
    np.testing.assert_allclose(
        y.ravel(), np.multiply(normal, [1, 1, 2, 2]) + np.array([0, 0, 10, 10]), 1e-4
    )
