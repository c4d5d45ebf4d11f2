from dataclasses import replace

import chex
import jax
import numpy as np
import pytest

from jaxssl import ops
from jaxssl.methods import EnhancedTGAN, Weights
from jaxssl.methods.variants import as_triplegan

KEY, HALF = jax.random.key(0), np.float32(0.5)
TERMS = {
    "d": ["real_labelled", "real_pseudo", "fake_generated", "fake_pseudo"],
    "c": [
        "labelled",
        "generated",
        "entropy",
        "vat",
        "consistency",
        "adversarial",
        "balance",
        "stability",
        "pseudo_label",
    ],
    "g": ["fool", "feature", "semantic"],
}


@pytest.fixture(scope="module")
def problem(small_problem):
    return small_problem(EnhancedTGAN)[:3]


@pytest.fixture(scope="module")
def stepped(problem):
    method, state, batch = problem
    return jax.jit(method.step)(KEY, state, batch, HALF)


@pytest.fixture(scope="module")
def plain_step(problem):
    method, state, batch = problem
    with ops.plain():
        return jax.jit(method.step).lower(KEY, state, batch, HALF).compile()


def only(method, *names):
    return replace(method, weights=Weights(**{n: float(n in names) for n in vars(method.weights)}))


def test_every_term_has_a_weight_and_a_metric(problem, stepped):
    weights, metrics = vars(problem[0].weights), stepped[1]
    assert sorted(name for names in TERMS.values() for name in names) == sorted(weights)
    for player, names in TERMS.items():
        total = sum(weights[name] * metrics[f"{player}/{name}"] for name in names if weights[name])
        assert metrics[f"{player}/loss"].item() == pytest.approx(total.item(), rel=1e-5)


def test_no_pass_is_computed_twice(plain_step):
    # Convolutions for each classifier of 4 layers. Weight gradients need no first-layer input
    # gradient. Labelled, generated, clean and perturbed: 11 each. VAT's products and G: 8 each.
    assert plain_step.as_text().count(" convolution(") == 2 * (4 * 11 + 2 * 8)


def test_a_weight_of_zero_removes_the_term_and_its_work(problem):
    method, state, batch = problem
    with ops.plain():
        step = jax.jit(only(method, "labelled").step).lower(KEY, state, batch, HALF).compile()
    after, metrics = step(KEY, state, batch, HALF)
    assert set(metrics) == {"c/labelled", "c/loss"}
    assert step.as_text().count(" convolution(") == 2 * 11
    chex.assert_trees_all_equal(after.generator, state.generator)
    chex.assert_trees_all_equal(after.discriminator, state.discriminator)


def test_vat_compares_passes_with_the_same_dropout(problem):
    method, state, batch = problem
    still = replace(only(method, "vat"), vat_radius=0.0)
    assert jax.jit(lambda: still.step(KEY, state, batch, HALF)[1])()["c/vat"] == pytest.approx(
        0, abs=1e-6
    )


def test_generated_examples_reach_the_classifiers_in_the_second_phase(problem):
    method, state, batch = problem
    phases = replace(method, generated_from=0.25).phases()
    terms = {at: jax.eval_shape(m.step, KEY, state, batch, HALF)[1] for at, m in phases.items()}
    assert terms[0.25].keys() - terms[0.0].keys() == {"c/generated"}


def test_labels_in_the_unlabelled_batch_are_not_read(problem, plain_step):
    _, state, batch = problem
    other = batch | {"unlabelled": batch["unlabelled"]._replace(y=batch["unlabelled"].y[::-1])}
    chex.assert_trees_all_equal(*(plain_step(KEY, state, b, HALF) for b in (batch, other)))


def test_the_classifiers_start_apart(problem):
    first, second = problem[1].classifiers.params
    assert (first["layer0"]["kernel"] != second["layer0"]["kernel"]).all()


def test_bfloat16_keeps_a_float32_state_and_similar_losses(problem, stepped):
    method, state, batch = problem
    state = state.replace(setup=replace(state.setup, dtype="bfloat16"))
    with ops.plain():  # As on an accelerator.
        after, metrics = jax.jit(method.step)(KEY, state, batch, HALF)
    chex.assert_trees_all_equal_shapes_and_dtypes(state, after)
    chex.assert_trees_all_close(metrics, stepped[1], rtol=0.1, atol=0.03)


def test_the_optional_terms_use_a_view_of_their_own(problem):
    method, state, batch = problem
    method = only(method, "stability", "pseudo_label")
    assert method.streams(state.setup.batch)["unlabelled"].views == 3
    views = batch["unlabelled"].views
    batch = batch | {"unlabelled": batch["unlabelled"]._replace(views=views[np.array([0, 0, 0])])}
    steady = replace(method, classifier=method.classifier.clone(dropout=0.0))
    after, metrics = jax.jit(steady.step)(KEY, state, batch, HALF)
    assert metrics["c/stability"] == pytest.approx(0, abs=1e-8)  # The same view, without dropout.
    assert metrics["c/pseudo_label"] > 0
    assert after.confidence.top > state.confidence.top


def test_triplegan_is_the_game_without_the_enhancements(problem):
    method, _, batch = problem
    method = as_triplegan(method)
    reference = batch["labelled"]
    state = jax.eval_shape(lambda: method.init(KEY, problem[1].setup, reference))
    metrics = jax.eval_shape(method.step, KEY, state, batch, HALF)[1]
    assert (method.name(), len(state.classifiers.params)) == ("triplegan", 1)
    assert not metrics.keys() & {"c/vat", "c/consistency", "g/feature", "g/semantic"}
    assert metrics.keys() >= {"d/fake_pseudo", "c/adversarial", "c/generated", "g/fool"}
