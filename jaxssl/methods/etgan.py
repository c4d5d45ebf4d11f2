"""EnhancedTGAN (Wu et al., CVPR 2019). Equation numbers are the paper's."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax.lax import stop_gradient
from jaxtyping import Array, Float, Int

from jaxssl import ops
from jaxssl.data.whitening import Whitening, fit_whitening
from jaxssl.errors import require_range
from jaxssl.losses.adversarial import as_fake, as_real, classifier_adversarial
from jaxssl.losses.classification import (
    consensus,
    cross_entropy,
    entropy,
    imbalance,
    jensen_shannon,
    kl_divergence,
)
from jaxssl.losses.matching import ClassMeans, class_means, feature_matching, moving_average
from jaxssl.methods.base import Method
from jaxssl.methods.committee import Committee, Logits, Seen
from jaxssl.methods.players import Adam, Averaged, Objective, Params, Player, Scalar, average, ramp
from jaxssl.nets.passes import initial, measure, run
from jaxssl.types import Batch, BatchSizes, Examples, Key, Metrics, Setup, Stream

_STATISTICS_EXAMPLES, _WHITENING_EXAMPLES = 512, 20_000


@dataclass(frozen=True, kw_only=True)
class Weights:
    """The weight of every loss term. Zero removes a term and its computation."""

    real_labelled: float = 0.2
    """D, Eq. 11: labelled pairs. With more, D memorises them and G collapses onto them."""
    real_pseudo: float = 0.8
    """D: the pseudo-labelled pairs that count as real."""
    fake_generated: float = 0.5
    """D, Eq. 11: generated pairs."""
    fake_pseudo: float = 0.5
    """D, Eq. 11: the other pseudo-labelled pairs."""
    labelled: float = 1.0
    """C, Eq. 6: cross-entropy on labelled pairs."""
    generated: float = 0.1
    """C, Eq. 6: cross-entropy on generated pairs."""
    entropy: float = 0.3
    """C, Eq. 6: entropy on unlabelled examples."""
    vat: float = 1.0
    """C, Eq. 7: virtual adversarial training (lambda)."""
    consistency: float = 1.0
    """C, Eq. 8: Jensen-Shannon divergence between the classifiers (mu)."""
    adversarial: float = 0.01
    """C, Eq. 10: pseudo-labelled pairs should fool D."""
    balance: float = 0.0
    """C: keeps the mean prediction uniform. Only for classes of equal size."""
    fool: float = 0.5
    """G, Eq. 5: generated pairs should fool D."""
    feature: float = 0.1
    """G, Eq. 2: class-mean feature matching (eta)."""
    semantic: float = 0.1
    """G, Eq. 3: semantic matching (nu)."""

    def __post_init__(self) -> None:
        require_range(self, *vars(self), low=0)


class State(struct.PyTreeNode):
    """The joint state. The classifiers are one player, with a list of weights."""

    setup: Setup = struct.field(pytree_node=False)
    generator: Player
    discriminator: Player
    classifiers: Player
    averaged_generator: Averaged
    averaged_classifiers: Averaged
    real_means: ClassMeans
    whitening: Whitening | None  # For the classifiers. G and D work on plain pixels.


class Play(NamedTuple):
    """What the updates of a step share. Each forward pass runs once and keeps its pullback."""

    labelled: Examples
    unlabelled: Examples
    wanted: Int[Array, " generated"]  # The labels that G was asked for.
    generated: Float[Array, "generated ..."]
    to_generator: Callable[[Array], tuple[Params]]  # From a gradient for `generated`.
    clean: Logits  # On the unlabelled batch.
    clean_passes: list[Seen]
    to_classifiers: Callable[[Logits], tuple[Params]]  # From a gradient for `clean`.
    progress: Scalar


@dataclass(frozen=True, kw_only=True)
class EnhancedTGAN:
    """A generator, a discriminator of pairs, and classifiers that teach each other."""

    generator: nn.Module
    discriminator: nn.Module
    classifier: nn.Module
    num_classifiers: int = 2
    weights: Weights = Weights()
    generator_optimiser: Adam = Adam(rate=3e-4, beta1=0.5)
    discriminator_optimiser: Adam = Adam(rate=3e-4, beta1=0.5)
    classifier_optimiser: Adam = Adam(rate=3e-3, decay_from=0.5)
    latent_size: int = 100
    vat_radius: float = 2.0
    """The length of the perturbation, in the classifiers' input space."""
    vat_iterations: int = 1
    whiten: bool = False
    """Whether the classifiers see ZCA-whitened examples."""
    pseudo_real: float = 0.5
    """The share of the unlabelled batch that D takes as real."""
    generated_from: float = 0.25
    """The fraction of the run after which generated examples train the classifiers."""
    entropy_ramp: float = 0.25
    """The fraction of the run over which the entropy weight rises from zero."""
    generated_classes: int = 20
    """At most this many classes a generated batch, so that each mean has several examples."""
    means_momentum: float = 0.9
    """Of the moving class means of labelled features."""
    average_decay: float = 0.999
    """Of the averaged weights, which predict and sample."""

    def __post_init__(self) -> None:
        require_range(self, "num_classifiers", "latent_size", "generated_classes", low=1)
        require_range(self, "vat_radius", "vat_iterations", low=0)
        require_range(self, "pseudo_real", "means_momentum", "average_decay", low=0, high=1)
        require_range(self, "generated_from", "entropy_ramp", low=0, high=1, closed=True)

    def name(self) -> str:
        return "etgan"

    def streams(self, sizes: BatchSizes) -> dict[str, Stream]:
        return {
            "labelled": Stream("labelled", sizes.labelled),
            "unlabelled": Stream("all", sizes.unlabelled, views=self.num_classifiers),
        }

    def reference_size(self) -> int:
        return _WHITENING_EXAMPLES if self.whiten else _STATISTICS_EXAMPLES

    def phases(self) -> dict[float, Method]:
        return {0.0: self, self.generated_from: replace(self, generated_from=0.0)}

    def init(self, key: Key, setup: Setup, reference: Examples) -> State:
        g_key, d_key, *c_keys = jax.random.split(key, 2 + self.num_classifiers)
        x, labels = reference.x[:2], jnp.zeros((2, setup.num_classes))
        z = jnp.zeros((2, self.latent_size))
        generator = initial(self.generator, g_key, z, labels, setup.shape)
        discriminator, _ = initial(self.discriminator, d_key, x, labels, None)
        members = [initial(self.classifier, k, x, setup.num_classes, None) for k in c_keys]
        params, statistics = map(list, zip(*members, strict=True))
        size = run(self.classifier, params[0], x, setup.num_classes, None).features.shape[1]
        return State(
            setup=setup,
            generator=self.generator_optimiser.init(generator[0]),
            discriminator=self.discriminator_optimiser.init(discriminator),
            classifiers=self.classifier_optimiser.init(params),
            averaged_generator=Averaged(*generator),
            averaged_classifiers=Averaged(params, statistics),
            real_means=ClassMeans(
                jnp.zeros((setup.num_classes, size)), jnp.zeros(setup.num_classes, bool)
            ),
            whitening=fit_whitening(reference.x) if self.whiten else None,
        )

    def step(self, key: Key, state: State, batch: Batch, progress: Scalar) -> tuple[State, Metrics]:
        """The paper's Algorithm 1. Each player meets the others as already updated."""
        z_key, label_key, clean_key, d_key, c_key, g_key = jax.random.split(key, 6)
        size, num_classes = state.setup.batch.generated, state.setup.num_classes
        classes = jax.random.permutation(label_key, num_classes)[: self.generated_classes]
        z, wanted = self._latent(z_key, size), jnp.resize(classes, (size,))
        generated, to_generator = jax.vjp(
            lambda params: self._generate(state, params, z, wanted), state.generator.params
        )
        clean, to_classifiers, clean_passes = jax.vjp(
            partial(self._committee(state).observe, clean_key, views=batch["unlabelled"].views),
            state.classifiers.params,
            has_aux=True,
        )
        play = Play(
            labelled=batch["labelled"],
            unlabelled=batch["unlabelled"],
            wanted=wanted,
            generated=generated,
            to_generator=to_generator,
            clean=clean,
            clean_passes=clean_passes,
            to_classifiers=to_classifiers,
            progress=progress,
        )
        state, d_metrics = self.update_discriminator(d_key, state, play)
        state, c_metrics = self.update_classifiers(c_key, state, play)
        state, g_metrics = self.update_generator(g_key, state, play)
        return state, d_metrics | c_metrics | g_metrics

    def update_discriminator(self, key: Key, state: State, play: Play) -> tuple[State, Metrics]:
        """Eq. 11."""
        weights, unlabelled = self.weights, play.unlabelled
        guess, cut = consensus(play.clean).argmax(axis=-1), self._real_count(play)
        pairs = {
            "real_labelled": (play.labelled.x, play.labelled.y),
            "real_pseudo": (unlabelled.x[:cut], guess[:cut]),
            "fake_generated": (play.generated, play.wanted),
            "fake_pseudo": (unlabelled.x[cut:], guess[cut:]),
        }
        pairs = {
            name: pair for name, pair in pairs.items() if getattr(weights, name) and len(pair[1])
        }
        if not pairs:
            return state, {}
        x, y = (jnp.concatenate(column) for column in zip(*pairs.values(), strict=True))

        def loss(params: Params) -> tuple[Scalar, Metrics]:
            logit, objective = self._judge(key, state, params, x, y), Objective("d", weights)
            for name, (_, labels) in pairs.items():
                part, logit = jnp.split(logit, [len(labels)])
                objective.add(name, (as_real if name.startswith("real") else as_fake)(part).mean)
            return objective.result()

        (_, metrics), gradient = jax.value_and_grad(loss, has_aux=True)(state.discriminator.params)
        player = self.discriminator_optimiser.update(state.discriminator, gradient, play.progress)
        return state.replace(discriminator=player), metrics

    def update_classifiers(self, key: Key, state: State, play: Play) -> tuple[State, Metrics]:
        """Eq. 10. The terms of single classifiers are summed over the classifiers."""
        labelled_key, generated_key, vat_key, judge_key = jax.random.split(key, 4)
        committee = self._committee(state)
        uses_generated = not self.generated_from and self._trains_generator()

        def loss(params: Params, clean: Logits) -> tuple[Scalar, tuple[Metrics, Array]]:
            logits, features = committee.classify(labelled_key, params, play.labelled.views[0])

            @cache
            def generated() -> Logits:
                return committee.classify(generated_key, params, play.generated)[0]

            def smoothness() -> Scalar:
                shaken = committee.perturbed(
                    vat_key,
                    params,
                    play.clean_passes,
                    radius=self.vat_radius,
                    iterations=self.vat_iterations,
                )
                return _total(kl_divergence(stop_gradient(clean), shaken))

            def disagreement() -> Scalar:
                batches = [clean, generated()] if uses_generated else [clean]
                return jnp.stack([jensen_shannon(batch).mean() for batch in batches]).sum()

            def fooling() -> Scalar:
                cut = self._real_count(play)
                log_p, x = consensus(clean)[cut:], play.unlabelled.x[cut:]
                judge = partial(self._judge, judge_key, state, state.discriminator.params)
                return classifier_adversarial(log_p, judge(x, log_p.argmax(axis=-1))).mean()

            objective = Objective("c", self.weights)
            objective.add("labelled", lambda: _total(cross_entropy(logits, play.labelled.y)))
            if uses_generated:
                objective.add("generated", lambda: _total(cross_entropy(generated(), play.wanted)))
            objective.add(
                "entropy", lambda: _total(entropy(clean)), ramp(play.progress, self.entropy_ramp)
            )
            objective.add("balance", lambda: imbalance(clean).sum())
            objective.add("vat", smoothness)
            if self.num_classifiers > 1:
                objective.add("consistency", disagreement)
            objective.add("adversarial", fooling)
            total, metrics = objective.result()
            return total, (metrics, features)

        (_, (metrics, features)), (gradient, by_clean) = jax.value_and_grad(
            loss, argnums=(0, 1), has_aux=True
        )(state.classifiers.params, play.clean)
        if self._uses_unlabelled():
            gradient = optax.tree.add(gradient, *play.to_classifiers(by_clean))
        player = self.classifier_optimiser.update(state.classifiers, gradient, play.progress)
        means = class_means(features, play.labelled.y, state.setup.num_classes)
        return state.replace(
            classifiers=player,
            averaged_classifiers=average(
                state.averaged_classifiers, player, decay=self.average_decay
            ),
            real_means=moving_average(state.real_means, means, momentum=self.means_momentum),
        ), metrics

    def update_generator(self, key: Key, state: State, play: Play) -> tuple[State, Metrics]:
        """Eq. 5."""
        if not self._trains_generator():
            return state, {}
        judge_key, classify_key = jax.random.split(key)
        classify = partial(self._committee(state).classify, classify_key, state.classifiers.params)

        def loss(x: Array) -> tuple[Scalar, Metrics]:
            logit = self._judge(judge_key, state, state.discriminator.params, x, play.wanted)
            logits, features = classify(x)
            means = class_means(features, play.wanted, state.setup.num_classes)
            objective = Objective("g", self.weights)
            objective.add("fool", lambda: as_real(logit).mean())
            objective.add("feature", lambda: feature_matching(state.real_means, means))
            objective.add("semantic", lambda: cross_entropy(consensus(logits), play.wanted).mean())
            return objective.result()

        (_, metrics), by_image = jax.value_and_grad(loss, has_aux=True)(play.generated)
        (gradient,) = play.to_generator(by_image)
        player = self.generator_optimiser.update(state.generator, gradient, play.progress)
        averaged = average(state.averaged_generator, player, decay=self.average_decay)
        return state.replace(generator=player, averaged_generator=averaged), metrics

    def finish(self, key: Key, state: State, reference: Examples) -> State:
        """Measure the averaged weights' batch statistics, without dropout or augmentation."""
        setup, generator = state.setup, state.averaged_generator.params
        x = reference.x[:_STATISTICS_EXAMPLES]
        z = self._latent(key, _STATISTICS_EXAMPLES).astype(setup.dtype)
        labels = jax.nn.one_hot(jnp.arange(len(z)) % setup.num_classes, setup.num_classes)
        return state.replace(
            averaged_generator=Averaged(
                generator, measure(self.generator, generator, (z, labels), setup.shape)
            ),
            averaged_classifiers=self._committee(state).measured(state.averaged_classifiers, x),
        )

    def predict(self, state: State, x: Float[Array, "n ..."]) -> Float[Array, "n classes"]:
        """The consensus of the averaged classifiers."""
        return self._committee(state).predict(state.averaged_classifiers, x)

    def sample(self, key: Key, state: State, labels: Int[Array, " n"]) -> Float[Array, "n ..."]:
        """Draw from the averaged generator."""
        params, statistics = state.averaged_generator
        return self._generate(state, params, self._latent(key, len(labels)), labels, statistics)

    def _trains_generator(self) -> bool:
        return bool(self.weights.fool or self.weights.feature or self.weights.semantic)

    def _uses_unlabelled(self) -> bool:
        w = self.weights
        return bool(w.entropy or w.balance or w.consistency or w.adversarial)

    def _committee(self, state: State) -> Committee:
        return Committee(self.classifier, state.setup, state.whitening)

    def _real_count(self, play: Play) -> int:
        return int(self.pseudo_real * len(play.unlabelled.x))

    def _latent(self, key: Key, size: int) -> Array:
        return ops.Noise(key).uniform((size, self.latent_size), -1, 1)

    def _generate(
        self, state: State, params: Params, z: Array, y: Array, statistics: Any = None
    ) -> Array:
        setup = state.setup
        z, labels = z.astype(setup.dtype), jax.nn.one_hot(y, setup.num_classes)
        return run(self.generator, params, z, labels, setup.shape, statistics=statistics)

    def _judge(self, key: Key, state: State, params: Params, x: Array, y: Array) -> Array:
        labels = jax.nn.one_hot(y, state.setup.num_classes)
        return run(self.discriminator, params, x.astype(state.setup.dtype), labels, key)


def _total(losses: Float[Array, "members n"]) -> Scalar:
    """Average over the batch and sum over the classifiers."""
    return losses.mean(axis=-1).sum()
