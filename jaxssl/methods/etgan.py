"""EnhancedTGAN (Wu et al., CVPR 2019) and, with fewer terms, TripleGAN*.

Equation numbers are the paper's.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax.lax import stop_gradient
from jaxtyping import Array, Float, Int

from jaxssl.data.whitening import Whitening
from jaxssl.errors import require_range
from jaxssl.losses.adversarial import as_fake, as_real, classifier_adversarial
from jaxssl.losses.classification import (
    consensus,
    cross_entropy,
    entropy,
    imbalance,
    jensen_shannon,
    kl_divergence,
    squared_difference,
)
from jaxssl.losses.matching import ClassMeans, class_means, feature_matching, moving_average
from jaxssl.losses.pseudo_labels import Confidence, pseudo_label_loss, uninformed
from jaxssl.methods.base import GeneratorKind, Method
from jaxssl.methods.committee import Committee, Logits, Seen, examples_needed, whitening_of
from jaxssl.methods.etgan_weights import Weights
from jaxssl.methods.generation import Generated, Generation
from jaxssl.methods.optimisers import Adam
from jaxssl.methods.players import Objective, Params, Player, Scalar, average, ramp
from jaxssl.methods.pseudo_labelling import PseudoLabels
from jaxssl.nets.passes import initial, run
from jaxssl.types import Batch, BatchSizes, Embedded, Examples, Key, Metrics, Setup, Stream


class State(struct.PyTreeNode):
    """The joint state. The classifiers are one player, with a list of weights."""

    setup: Setup = struct.field(pytree_node=False)
    generator: Player
    discriminator: Player
    classifiers: Player
    real_means: ClassMeans
    confidence: Confidence
    whitening: Whitening | None  # For the classifiers. G and D work on plain pixels.


class Play(NamedTuple):
    """What the updates of a step share. Each forward pass runs once and keeps its pullback."""

    labelled: Examples
    unlabelled: Examples
    generated: Generated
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
    """The fraction of the run over which the entropy and stability weights rise from zero."""
    generated_classes: int = 20
    """At most this many classes a generated batch, so that each mean has several examples."""
    pseudo_labels: PseudoLabels = PseudoLabels()
    """Used if `weights.pseudo_label` is set."""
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
        w = self.weights
        enhanced = self.num_classifiers > 1 or w.feature or w.semantic or w.vat
        return "etgan" if enhanced else "triplegan"

    def streams(self, sizes: BatchSizes) -> dict[str, Stream]:
        spare = bool(self.weights.stability or self.weights.pseudo_label)  # For a second pass.
        return {
            "labelled": Stream("labelled", sizes.labelled),
            "unlabelled": Stream("all", sizes.unlabelled, views=self.num_classifiers + spare),
        }

    def reference_size(self) -> int:
        return examples_needed(whiten=self.whiten)

    def phases(self) -> dict[float, Method]:
        return {0.0: self, self.generated_from: replace(self, generated_from=0.0)}

    def init(self, key: Key, setup: Setup, reference: Examples) -> State:
        g_key, d_key, *c_keys = jax.random.split(key, 2 + self.num_classifiers)
        x, labels = reference.x[:2], jnp.zeros((2, setup.num_classes))
        discriminator, _ = initial(self.discriminator, d_key, x, labels, None)
        committee = Committee(self.classifier, setup)
        classifiers = committee.start(c_keys, self.classifier_optimiser)
        means = jnp.zeros((setup.num_classes, committee.embed(classifiers, x).features.shape[1]))
        return State(
            setup=setup,
            generator=self._generation(setup).start(g_key, self.generator_optimiser),
            discriminator=self.discriminator_optimiser.init(discriminator),
            classifiers=classifiers,
            real_means=ClassMeans(means, jnp.zeros(setup.num_classes, bool)),
            confidence=uninformed(setup.num_classes),
            whitening=whitening_of(reference, whiten=self.whiten),
        )

    def step(self, key: Key, state: State, batch: Batch, progress: Scalar) -> tuple[State, Metrics]:
        """The paper's Algorithm 1. Each player meets the others as already updated."""
        z_key, label_key, clean_key, d_key, c_key, g_key = jax.random.split(key, 6)
        generation, views = self._generation(state.setup), batch["unlabelled"].views
        wanted = generation.labels(label_key, self.generated_classes)
        clean, to_classifiers, clean_passes = jax.vjp(
            partial(self._committee(state).observe, clean_key, views=views[: self.num_classifiers]),
            state.classifiers.params,
            has_aux=True,
        )
        play = Play(
            labelled=batch["labelled"],
            unlabelled=batch["unlabelled"],
            generated=generation.batch(z_key, state.generator, wanted),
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
            "fake_generated": (play.generated.x, play.generated.y),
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
        labelled_key, generated_key, vat_key, judge_key, again_key = jax.random.split(key, 5)
        committee, wanted = self._committee(state), play.generated.y
        uses_generated = not self.generated_from and self.generator_kind()
        spare_view = play.unlabelled.views[-1]
        confidence, targets = self.pseudo_labels.targets(state.confidence, consensus(play.clean))

        def loss(params: Params, clean: Logits) -> tuple[Scalar, tuple[Metrics, Array]]:
            logits, features = committee.classify(labelled_key, params, play.labelled.views[0])

            @cache
            def generated() -> Logits:
                return committee.classify(generated_key, params, play.generated.x)[0]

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

            def instability() -> Scalar:
                again, _ = committee.classify(again_key, params, spare_view)
                return _total(squared_difference(clean, again))

            def self_teaching() -> Scalar:
                strong_key, dropout_key = jax.random.split(jax.random.fold_in(again_key, 1))
                strong = self.pseudo_labels.strong(strong_key, spare_view)
                strong_logits, _ = committee.classify(dropout_key, params, strong)
                return _total(pseudo_label_loss(strong_logits, targets))

            rising = ramp(play.progress, self.entropy_ramp)
            objective = Objective("c", self.weights)
            objective.add("labelled", lambda: _total(cross_entropy(logits, play.labelled.y)))
            if uses_generated:
                objective.add("generated", lambda: _total(cross_entropy(generated(), wanted)))
            objective.add("entropy", lambda: _total(entropy(clean)), rising)
            objective.add("balance", lambda: imbalance(clean).sum())
            objective.add("vat", smoothness)
            if self.num_classifiers > 1:
                objective.add("consistency", disagreement)
            objective.add("adversarial", fooling)
            objective.add("stability", instability, rising)
            objective.add("pseudo_label", self_teaching)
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
            classifiers=average(player, decay=self.average_decay),
            confidence=confidence if self.weights.pseudo_label else state.confidence,
            real_means=moving_average(state.real_means, means, momentum=self.means_momentum),
        ), metrics

    def update_generator(self, key: Key, state: State, play: Play) -> tuple[State, Metrics]:
        """Eq. 5."""
        if not self.generator_kind():
            return state, {}
        (judge_key, classify_key), wanted = jax.random.split(key), play.generated.y
        classify = partial(self._committee(state).classify, classify_key, state.classifiers.params)

        def loss(x: Array) -> tuple[Scalar, Metrics]:
            logit = self._judge(judge_key, state, state.discriminator.params, x, wanted)
            logits, features = classify(x)
            means = class_means(features, wanted, state.setup.num_classes)
            objective = Objective("g", self.weights)
            objective.add("fool", lambda: as_real(logit).mean())
            objective.add("feature", lambda: feature_matching(state.real_means, means))
            objective.add("semantic", lambda: cross_entropy(consensus(logits), wanted).mean())
            return objective.result()

        metrics, gradient = play.generated.gradient(loss)
        player = self.generator_optimiser.update(state.generator, gradient, play.progress)
        return state.replace(generator=average(player, decay=self.average_decay)), metrics

    def finish(self, key: Key, state: State, reference: Examples) -> State:
        return state.replace(
            generator=self._generation(state.setup).measured(key, state.generator),
            classifiers=self._committee(state).measured(state.classifiers, reference),
        )

    def predict(self, state: State, x: Float[Array, "n ..."]) -> Float[Array, "n classes"]:
        return self.embed(state, x).probabilities

    def embed(self, state: State, x: Float[Array, "n ..."]) -> Embedded:
        return self._committee(state).embed(state.classifiers, x)

    def generator_kind(self) -> GeneratorKind:
        w = self.weights
        return "conditional" if w.fool or w.feature or w.semantic else None

    def sample(self, state: State, z: Array, labels: Int[Array, " n"]) -> Float[Array, "n ..."]:
        return self._generation(state.setup).sample(state.generator, z, labels)

    def _uses_unlabelled(self) -> bool:
        w = self.weights
        return bool(w.entropy or w.balance or w.consistency or w.adversarial or w.stability)

    def _generation(self, setup: Setup) -> Generation:
        return Generation(self.generator, setup, self.latent_size)

    def _committee(self, state: State) -> Committee:
        return Committee(self.classifier, state.setup, state.whitening)

    def _real_count(self, play: Play) -> int:
        return int(self.pseudo_real * len(play.unlabelled.x))

    def _judge(self, key: Key, state: State, params: Params, x: Array, y: Array) -> Array:
        labels = jax.nn.one_hot(y, state.setup.num_classes)
        return run(self.discriminator, params, x.astype(state.setup.dtype), labels, key)


def _total(losses: Float[Array, "members n"]) -> Scalar:
    """Average over the batch and sum over the classifiers."""
    return losses.mean(axis=-1).sum()
