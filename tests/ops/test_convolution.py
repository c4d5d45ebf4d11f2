import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxssl import ops
from jaxssl.errors import UserError
from jaxssl.ops.backend import is_plain


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)


def assert_same_as_plain(function, *arguments):
    jitted = jax.jit(function)
    fast = jitted(*arguments)
    with ops.plain():
        plain = jitted(*arguments)
    for a, b in zip(jax.tree.leaves(fast), jax.tree.leaves(plain), strict=True):
        assert a.shape == b.shape
        assert np.linalg.norm(a - b) <= 1e-4 * np.linalg.norm(b)


def with_derivatives(conv):
    def everything(x, kernel):
        y, pull = jax.vjp(conv, x, kernel)
        return y, pull(jnp.sin(y / 10)), jax.jvp(conv, (x, kernel), (x**2, kernel**2))[1]

    return everything


def test_plain_context_switches_a_function_that_is_already_traced():
    conv, arguments = jax.jit(ops.conv), (normal(6, 6, 1, 8), normal(3, 3, 8, 8))
    assert "stablehlo.convolution" not in conv.lower(*arguments).as_text()
    with ops.plain():
        assert "stablehlo.convolution" in conv.lower(*arguments).as_text()


def test_hand_worked_sums():
    y = ops.conv(jnp.ones((3, 3, 1, 8)), jnp.ones((3, 3, 8, 1)) / 8)
    np.testing.assert_allclose(y[..., 0, 0], [[4, 6, 4], [6, 9, 6], [4, 6, 4]], rtol=1e-5)


@pytest.mark.parametrize(
    ("sides", "channels", "size", "stride", "padding"),
    [
        ((20, 18), 72, 3, 1, "SAME"),
        ((16, 16), 8, 3, 1, "SAME"),
        ((17, 67), 8, 3, 1, "VALID"),
        ((33, 40), 8, 3, 1, "SAME"),
        ((12, 12), 32, 3, 1, "SAME"),
        ((5, 4), 8, 3, 1, "SAME"),
        ((12, 12), 16, 3, 1, "VALID"),
        ((5, 9), 8, 3, 1, "SAME"),
        ((28, 28), 1, 5, 1, "VALID"),
        ((9, 8), 3, 3, 2, "SAME"),
        ((8, 11), 8, 3, 2, "SAME"),
        ((40, 36), 8, 4, 2, "SAME"),
        ((40, 36), 8, 5, 2, "SAME"),
        ((6, 6), 8, 1, 1, "SAME"),
    ],
)
def test_conv_and_its_derivatives_match_plain(sides, channels, size, stride, padding):
    conv = with_derivatives(lambda x, k: ops.conv(x, k, stride=stride, padding=padding))
    assert_same_as_plain(conv, normal(*sides, 3, channels), normal(size, size, channels, 9, seed=1))


@settings(max_examples=12)
@given(
    st.tuples(st.integers(5, 30), st.integers(5, 30), st.integers(1, 3), st.sampled_from([2, 9])),
    st.sampled_from([3, 3, 4, 5]),
    st.sampled_from([1, 1, 2]),
    st.sampled_from(["SAME", "VALID"]),
)
def test_any_shape_matches_plain(shape, size, stride, padding):
    assert_same_as_plain(
        lambda x, k: ops.conv(x, k, stride=stride, padding=padding),
        normal(*shape),
        normal(size, size, shape[3], 4 * shape[2], seed=1),
    )


def test_rows_of_tiles_that_share_a_kernel_match_plain():
    conv = with_derivatives(ops.conv)  # A wide kernel and a small batch make sharing it cheaper.
    assert_same_as_plain(conv, normal(15, 16, 2, 192), normal(3, 3, 192, 192, seed=1) / 40)


@pytest.mark.parametrize("sides", [(12, 12), (12, 6), (11, 7), (10, 8), (9, 9), (22, 21), (24, 24)])
def test_the_largest_tiles_round_within_their_stated_limit(sides):
    x, kernel = np.maximum(normal(*sides, 4, 64), 0), normal(3, 3, 64, 64, seed=1)
    assert_same_as_plain(lambda x, k: ops.conv(x, k), x, kernel)


@pytest.mark.parametrize(
    ("sides", "channels"), [((16, 24), 8), ((8, 16), 9), ((32, 8), 8), ((24, 16), 3)]
)
def test_conv_on_tiles_and_its_derivatives_match_plain(sides, channels):
    def conv(x, kernel):
        grid = ops.grid_for(x)
        assert (grid == ops.WHOLE) == is_plain()
        return grid.join(ops.conv(grid.cut(x), kernel, grid=grid))

    kernel = normal(3, 3, channels, 10, seed=1)
    assert_same_as_plain(with_derivatives(conv), normal(*sides, 3, channels), kernel)


def test_only_maps_of_whole_tiles_are_cut():
    assert ops.grid_for(normal(16, 24, 1, 8)) == (2, 3)
    assert ops.grid_for(normal(16, 20, 1, 8)) == ops.WHOLE


def test_recomputed_tiles_give_the_same_derivatives(monkeypatch):
    monkeypatch.setattr("jaxssl.ops.winograd._LARGEST_KEPT_MAP", 0)
    conv = with_derivatives(ops.conv)
    assert_same_as_plain(conv, normal(6, 66, 2, 8), normal(3, 3, 8, 9, seed=1))


@pytest.mark.parametrize(("n", "size"), [(2, 5), (90, 5), (90, 4)])
def test_conv_transpose_and_its_derivatives_match_plain(n, size):
    conv = with_derivatives(ops.conv_transpose)
    assert_same_as_plain(conv, normal(4, 3, n, 8), normal(size, size, 8, 3, seed=1))


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_few_outputs_and_their_derivatives_match_plain(padding):
    conv = with_derivatives(lambda x, k: ops.conv(x, k, padding=padding))
    assert_same_as_plain(conv, normal(7, 6, 2, 8), normal(3, 3, 8, 3, seed=1))


def test_conv_transpose_is_the_transpose_of_a_strided_conv():
    x, y, kernel = normal(4, 4, 2, 3), normal(8, 8, 2, 5, seed=1), normal(5, 5, 3, 5, seed=2)
    np.testing.assert_allclose(
        jnp.vdot(ops.conv_transpose(x, kernel), y),
        jnp.vdot(x, ops.conv(y, kernel.swapaxes(2, 3), stride=2)),
        rtol=1e-4,
    )


@pytest.mark.parametrize("sides", [(16, 16), (9, 70)])
def test_vmap_and_second_derivatives_match_plain(sides):
    def penalty(kernel, x):
        return jnp.square(jax.grad(lambda x: jnp.sin(ops.conv(x, kernel) / 9).sum())(x)).sum()

    batched = jax.vmap(jax.grad(penalty))
    assert_same_as_plain(batched, normal(2, 3, 3, 8, 8), normal(2, *sides, 1, 8, seed=1))


def test_a_map_smaller_than_the_kernel_is_refused():
    with pytest.raises(UserError, match="too small"):
        ops.conv(normal(2, 2, 1, 8), normal(3, 3, 8, 8), padding="VALID")


def test_an_even_kernel_halves_and_doubles_the_map():
    x, y, kernel = normal(4, 4, 2, 8), normal(8, 8, 2, 5, seed=1), normal(4, 4, 8, 5, seed=2)
    assert_same_as_plain(with_derivatives(ops.conv_transpose), x, kernel)
    np.testing.assert_allclose(
        jnp.vdot(ops.conv_transpose(x, kernel), y),
        jnp.vdot(x, ops.conv(y, kernel.swapaxes(2, 3), stride=2)),
        rtol=1e-4,
    )


def test_upsampling_within_the_kernel_equals_repeating_pixels():
    x, kernel = normal(3, 5, 2, 4), normal(3, 3, 4, 6, seed=1)
    expected = ops.conv(x.repeat(2, axis=0).repeat(2, axis=1), kernel)
    np.testing.assert_allclose(ops.upsample_and_conv(x, kernel), expected, atol=1e-4)
