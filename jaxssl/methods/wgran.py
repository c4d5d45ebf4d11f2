"""Zero-shot classification: f-CLSWGAN (Xian et al. 2018) and its extension f-WGRAN (Liu et al.).

A conditional WGAN-GP learns the features of the seen classes from their embeddings. It then makes
up features of the unseen classes, on which an ordinary classifier is trained.
"""

import math
from dataclasses import dataclass

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, Int

from jaxssl import ops
from jaxssl.errors import UserError, require_range
from jaxssl.losses.classification import cross_entropy
from jaxssl.losses.matching import ClassMeans, class_means
from jaxssl.methods.base import GeneratorKind, Method
from jaxssl.methods.critic import critic_gradient
from jaxssl.methods.generation import Generated, latent
from jaxssl.methods.optimisers import Adam
from jaxssl.methods.players import Objective, Params, Player, Scalar, TermWeights, average
from jaxssl.methods.softmax import LinearMap, SoftmaxTraining, untrained
from jaxssl.nets.features import Embeddings, FeatureCritic, FeatureGenerator, Reconstructor
from jaxssl.nets.passes import initial, run
from jaxssl.types import (
    Batch,
    BatchSizes,
    Described,
    Embedded,
    Examples,
    Key,
    Metrics,
    Setup,
    Stream,
)

_REFERENCE = 100_000  # Real examples for the two softmax classifiers.


@dataclass(frozen=True, kw_only=True)
class WgranWeights(TermWeights):
    """The weight of every loss term. Zero removes a term and its computation."""

    penalty: float = 10.0
    """Critic: the gradient penalty (lambda)."""
    fool: float = 1.0
    """G: the critic's score of generated features."""
    classification: float = 0.01
    """G: cross-entropy under the frozen classifier of the seen classes (beta)."""
    reconstruction: float = 0.0
    """G: the reconstruction network's squared error. Without it, this is f-CLSWGAN."""


class State(struct.PyTreeNode):
    """The joint state."""

    setup: Setup = struct.field(pytree_node=False)
    embeddings: Embeddings
    centre: Float[Array, " size"]  # The three networks work on features minus this.
    floor: Float[Array, " size"]  # The least of each such feature, which is G's ReLU.
    generator: Player
    critic: Player
    reconstructor: Player | None
    frozen: LinearMap | None  # Trained on the seen classes before the first step.
    classifier: LinearMap  # Of all classes. `finish` trains it.
    shifts: Float[Array, "classes size"]  # Added to samples. `finish` sets them.


@dataclass(frozen=True, kw_only=True)
class Wgran:
    """A step is several updates of the critic, then one of each other network."""

    generator: nn.Module = FeatureGenerator()
    critic: FeatureCritic = FeatureCritic()
    reconstructor: nn.Module = Reconstructor()
    weights: WgranWeights = WgranWeights()
    optimiser: Adam = Adam(rate=1e-4, beta1=0.5)
    """Of all three networks."""
    latent_size: int = 128
    critic_updates: int = 5
    centred: bool = False
    """Whether the networks work on features minus their mean. They learn much sooner."""
    embedding_scale: float | None = None
    """Centre the embeddings, and give their entries this deviation. None leaves them as given."""
    average_decay: float = 0.0
    """Of the generator's averaged weights. 0 uses its last weights."""
    softmax: SoftmaxTraining = SoftmaxTraining()
    """Trains the frozen classifier and the final one."""
    generated_per_class: int = 300
    """Features made for each unseen class, to train the final classifier."""
    ridge: float | None = None
    """Not in the papers: move each unseen class's features to the mean that a ridge regression on
    the embeddings predicts. This is its penalty, relative to their mean squared length."""
    unseen_offset: float = 0.0
    """Added to the logits of the unseen classes. A run with --data.validation finds it."""

    def __post_init__(self) -> None:
        require_range(self, "latent_size", "critic_updates", "generated_per_class", low=1)
        require_range(self, "average_decay", low=0, high=1)
        require_range(self, "unseen_offset", low=-50, high=50, closed=True)
        given = [name for name in ("embedding_scale", "ridge") if getattr(self, name) is not None]
        require_range(self, *given, low=1e-4)

    def name(self) -> str:
        return "wgran" if self.weights.reconstruction else "clswgan"

    def streams(self, sizes: BatchSizes) -> dict[str, Stream]:
        return {f"real{i}": Stream("labelled", sizes.labelled) for i in range(self.critic_updates)}

    def reference_size(self) -> int:
        return _REFERENCE

    def phases(self) -> dict[float, Method]:
        return {0.0: self}

    def init(self, key: Key, setup: Setup, reference: Examples | Described) -> State:
        if not isinstance(reference, Described):
            raise UserError(
                f"{self.name()} needs a description of each class, and this data has none.\n"
                "Give an xlsa17 folder, or pass --data.attributes with a table."
            )
        g_key, d_key, r_key, frozen_key = jax.random.split(key, 4)
        x, embeddings = _rows(reference.x), reference.embeddings
        if self.embedding_scale:
            embeddings = self.embedding_scale * _standardised(embeddings)
        centre = x.mean(axis=0) * self.centred
        z, y = jnp.zeros((1, self.latent_size)), jnp.zeros(1, jnp.int32)

        def start(network: nn.Module, key: Key, *inputs: object) -> Player:
            return self.optimiser.init(initial(network, key, *inputs)[0])

        generator = start(self.generator, g_key, z, y, embeddings, x.shape[1])
        return State(
            setup=setup,
            embeddings=embeddings,
            centre=centre,
            floor=x.min(axis=0) - centre,
            generator=generator.with_statistics({}) if self.average_decay else generator,
            critic=start(self.critic, d_key, x[:1], embeddings[:1]),
            reconstructor=start(self.reconstructor, r_key, x[:1], embeddings.shape[1])
            if self.weights.reconstruction
            else None,
            frozen=self.softmax.fit(frozen_key, x - centre, reference.y, setup.num_classes)
            if self.weights.classification
            else None,
            classifier=untrained(x.shape[1], setup.num_classes),
            shifts=jnp.zeros((setup.num_classes, x.shape[1])),
        )

    def step(self, key: Key, state: State, batch: Batch, progress: Scalar) -> tuple[State, Metrics]:
        critic_key, z_key = jax.random.split(key)
        x = jnp.stack([_rows(examples.views[0]) for examples in batch.values()]) - state.centre
        y = jnp.stack([examples.y for examples in batch.values()])
        state, d_metrics = self.update_critic(critic_key, state, x, y, progress)
        wanted = jnp.resize(y[-1], (state.setup.batch.generated,))
        z = latent(z_key, len(wanted), self.latent_size)
        made, pullback = jax.vjp(lambda p: self._made(state, p, z, wanted), state.generator.params)
        generated = Generated(made, wanted, pullback)
        state, r_metrics = self.update_reconstructor(state, x[-1], y[-1], generated, progress)
        state, g_metrics = self.update_generator(state, generated, progress)
        return state, d_metrics | r_metrics | g_metrics

    def update_critic(
        self, key: Key, state: State, x: Array, y: Int[Array, "updates n"], progress: Scalar
    ) -> tuple[State, Metrics]:
        """G stands still meanwhile, so one pass makes all the fake batches."""
        z_key, mix_key = jax.random.split(key)
        z = latent(z_key, y.size, self.latent_size)
        fake = self._made(state, state.generator.params, z, y.ravel()).reshape(x.shape)

        def update(player: Player, inputs: tuple[Array, ...]) -> tuple[Player, Metrics]:
            gradient, metrics = critic_gradient(
                self.critic, player.params, *inputs, penalty=self.weights.penalty
            )
            return self.optimiser.update(player, gradient, progress), metrics

        dtype, mix = state.setup.dtype, ops.Noise(mix_key).uniform(y.shape)
        batches = x.astype(dtype), fake.astype(dtype), state.embeddings[y], mix
        critic, metrics = jax.lax.scan(update, state.critic, batches, unroll=True)
        return state.replace(critic=critic), jax.tree.map(jnp.mean, metrics)

    def update_reconstructor(
        self, state: State, x: Array, y: Array, generated: Generated, progress: Scalar
    ) -> tuple[State, Metrics]:
        """On real and generated features alike."""
        if state.reconstructor is None:
            return state, {}
        x, y = jnp.concatenate([x, generated.x]), jnp.concatenate([y, generated.y])
        value, gradient = jax.value_and_grad(lambda p: self._error(state, p, x, y))(
            state.reconstructor.params
        )
        player = self.optimiser.update(state.reconstructor, gradient, progress)
        return state.replace(reconstructor=player), {"r/loss": value}

    def update_generator(
        self, state: State, generated: Generated, progress: Scalar
    ) -> tuple[State, Metrics]:
        """Against the critic and the reconstructor as they are now."""
        y, frozen, back = generated.y, state.frozen, state.reconstructor

        def loss(x: Array) -> tuple[Scalar, Metrics]:
            inputs = x.astype(state.setup.dtype), state.embeddings[y]
            objective = Objective("g", self.weights)
            objective.add("fool", lambda: -run(self.critic, state.critic.params, *inputs).mean())
            if frozen:
                objective.add("classification", lambda: cross_entropy(frozen(x), y).mean())
            if back:
                objective.add("reconstruction", lambda: self._error(state, back.params, x, y))
            return objective.result()

        metrics, gradient = generated.gradient(loss)
        player = self.optimiser.update(state.generator, gradient, progress)
        player = average(player, decay=self.average_decay) if self.average_decay else player
        return state.replace(generator=player), metrics

    def finish(self, key: Key, state: State, reference: Examples) -> State:
        """Train the classifier on real features of seen classes and made-up ones of the others."""
        (z_key, fit_key), unseen = jax.random.split(key), np.array(state.setup.unseen)

        def of_class(key_and_label: tuple[Key, Array]) -> Array:
            z = latent(key_and_label[0], self.generated_per_class, self.latent_size)
            return self._drawn(state, z, jnp.full(len(z), key_and_label[1]))

        made = jax.lax.map(of_class, (jax.random.split(z_key, len(unseen)), unseen))
        if self.ridge:
            real = class_means(_rows(reference.x), reference.y, state.setup.num_classes)
            shifts = regressed_means(state.embeddings, real, self.ridge)[unseen] - made.mean(axis=1)
            state, made = (
                state.replace(shifts=state.shifts.at[unseen].set(shifts)),
                made + shifts[:, None],
            )
        x = jnp.concatenate([_rows(reference.x), jax.lax.collapse(made, 0, 2)])
        y = jnp.concatenate([reference.y, unseen.repeat(self.generated_per_class)])
        kernel, bias = self.softmax.fit(fit_key, x, y, state.setup.num_classes)
        return state.replace(classifier=LinearMap(kernel, bias.at[unseen].add(self.unseen_offset)))

    def predict(self, state: State, x: Float[Array, "n ..."]) -> Float[Array, "n classes"]:
        return jax.nn.softmax(state.classifier(_rows(x)))

    def embed(self, state: State, x: Float[Array, "n ..."]) -> Embedded:
        return Embedded(self.predict(state, x), _rows(x))

    def generator_kind(self) -> GeneratorKind:
        return "conditional"

    def sample(self, state: State, z: Array, labels: Int[Array, " n"]) -> Float[Array, "n ..."]:
        x, shape = self._drawn(state, z, labels) + state.shifts[labels], state.setup.shape
        return x.reshape(-1, *shape).clip(0, 1) if len(shape) == 3 else x

    def _drawn(self, state: State, z: Array, y: Array) -> Float[Array, "n size"]:
        player = state.generator
        return self._made(state, (player.averaged or player).params, z, y) + state.centre

    def _made(self, state: State, params: Params, z: Array, y: Array) -> Float[Array, "n size"]:
        """The papers' noise is normal, so `z` goes through the inverse distribution function."""
        z = (math.sqrt(2) * jax.lax.erf_inv(z)).astype(state.setup.dtype)
        x = run(self.generator, params, z, y, state.embeddings, len(state.centre))
        return jnp.where(x > state.floor, x, state.floor)

    def _error(self, state: State, params: Params, x: Array, y: Array) -> Scalar:
        """From standardised embeddings, so that its weight suits any of them."""
        targets = _standardised(state.embeddings)
        found = run(self.reconstructor, params, x.astype(state.setup.dtype), targets.shape[1])
        return jnp.square(found - targets[y]).mean()


def regressed_means(
    embeddings: Embeddings, real: ClassMeans, penalty: float
) -> Float[Array, "classes size"]:
    """Every class's mean, by ridge regression with an intercept on those that are present."""
    seen = real.present[:, None]
    inputs = embeddings - embeddings.mean(axis=0, where=seen)
    intercept, known = real.means.mean(axis=0, where=seen), inputs * seen
    gram = known @ known.T
    gram += penalty * (gram.trace() / seen.sum()) * jnp.eye(len(gram))
    return intercept + inputs @ known.T @ jnp.linalg.solve(gram, (real.means - intercept) * seen)


def _standardised(embeddings: Embeddings) -> Embeddings:
    centred = embeddings - embeddings.mean(axis=0)
    return centred / centred.std()


def _rows(x: Float[Array, "n ..."]) -> Float[Array, "n size"]:
    return x.reshape(x.shape[0], -1)
