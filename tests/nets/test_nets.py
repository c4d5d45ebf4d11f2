import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxssl import nets, ops
from jaxssl.errors import UserError
from jaxssl.nets.layers import BatchNorm, Linear
from jaxssl.nets.passes import initial, measure, record, replay, run

KEY = jax.random.key(0)


def size(network, *inputs):
    params = jax.eval_shape(lambda: initial(network, KEY, *inputs)[0])
    return sum(leaf.size for leaf in jax.tree.leaves(params))


@pytest.mark.parametrize(
    "options", [{}, {"stride": 2}, {"padding": "VALID"}, {"transpose": True}], ids=str
)
def test_labels_act_as_constant_channels(options):
    layer, labels = Linear(4, 3, weight_norm=True, **options), jax.nn.one_hot(np.array([2, 0]), 3)
    x = jax.random.normal(KEY, (5, 6, 2, 8))
    joined = jnp.concatenate([x, jnp.broadcast_to(labels, (5, 6, 2, 3))], axis=-1)
    y, params = jax.jit(layer.init_with_output)(KEY, x, labels)
    with ops.plain():
        np.testing.assert_allclose(y, layer.apply(params, joined), atol=1e-4)


def test_batch_norm_uses_the_batch_unless_given_statistics():
    norm, x = BatchNorm(), jnp.array([[1.0], [5.0]])
    params, _ = initial(norm, KEY, x)
    y, recording = record(norm, params, x)
    statistics = recording["batch_stats"]
    np.testing.assert_allclose(y, [[-1], [1]], atol=1e-5)
    chex.assert_trees_all_close(statistics, {"mean": np.array([3.0]), "variance": np.array([4.0])})
    np.testing.assert_allclose(
        run(norm, params, x + 2, statistics=statistics), [[0], [2]], atol=1e-5
    )
    chex.assert_trees_all_close(measure(norm, params, (jnp.tile(x, (150, 1)),)), statistics)


def test_a_replay_has_the_derivatives_of_a_pass_with_fixed_statistics():
    network, x = nets.ConvClassifier("digits", width=0.25), jax.random.normal(KEY, (3, 8, 8, 1))

    @jax.jit
    def both(x):
        params, _ = initial(network, KEY, x, 4, None)
        _, recording = record(network, params, x, 4, KEY)
        fixed = recording["batch_stats"]
        return [
            jax.value_and_grad(lambda x, f=f: f(x).logits[0, 1])(x)
            for f in (
                lambda x: replay(network, params, recording, x, 4, KEY),
                lambda x: run(network, params, x, 4, KEY, statistics=fixed),
            )
        ]

    replayed, expected = both(x)
    chex.assert_trees_all_close(replayed, expected, atol=1e-5)
    assert replayed[1][0].any()
    assert not replayed[1][1:].any()


def test_a_classifier_on_tiles_matches_the_plain_one_with_its_dropout():
    network, x = nets.ConvClassifier("digits", width=0.25), jax.random.normal(KEY, (3, 16, 24, 3))
    params, _ = jax.jit(lambda: initial(network, KEY, x, 4, None))()
    both = jax.jit(jax.value_and_grad(lambda *a: run(network, *a, 4, KEY).logits[0, 1], (0, 1)))
    assert "dynamic_update_slice" in both.lower(params, x).as_text()  # Only tiles need it.
    tiled = both(params, x)
    with ops.plain():
        chex.assert_trees_all_close(tiled, both(params, x), rtol=1e-3, atol=2e-4)


def test_the_mnist_classifier_has_the_published_size():
    kernels = 25 * 32 + 9 * (32 * 64 + 64 * 64 + 64 * 128 + 128 * 128)
    rest = 2 * (32 + 64 + 64 + 128 + 128) + 128 * 10 + 10
    assert size(nets.ConvClassifier("mnist"), jnp.zeros((2, 28, 28, 1)), 10, None) == kernels + rest


def test_width_scales_the_cifar_classifier():
    inputs = jnp.zeros((2, 32, 32, 3)), 10, None
    full, half = (size(nets.ConvClassifier(width=width), *inputs) for width in (1.0, 0.5))
    assert full == pytest.approx(3.12e6, rel=0.01)
    assert half == pytest.approx(full / 4, rel=0.01)


@pytest.mark.parametrize("shape", [(28, 28, 1), (20, 35, 3)])
@pytest.mark.parametrize("network", [nets.ConvGenerator(width=0.02), nets.MlpGenerator(width=0.02)])
def test_generators_make_pixels_of_any_shape(network, shape):
    z, labels = jax.random.normal(KEY, (3, 4)), jnp.eye(3)
    x, _ = jax.jit(network.init_with_output, static_argnums=3)(KEY, z, labels, shape)
    assert x.shape == (3, *shape)
    assert 0 <= x.min() < x.max() <= 1


def test_convolutions_refuse_rows_of_features():
    with pytest.raises(UserError, match="needs images"):
        size(nets.ConvClassifier(), jnp.zeros((2, 5)), 3, None)
