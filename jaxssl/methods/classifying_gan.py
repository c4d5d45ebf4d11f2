"""What the methods share whose discriminators classify, against an unconditional generator."""

from dataclasses import dataclass
from typing import Any, ClassVar

import flax.linen as nn
from jaxtyping import Array, Float, Int

from jaxssl.errors import require_range
from jaxssl.methods.base import GeneratorKind, Method, State
from jaxssl.methods.committee import STATISTICS_EXAMPLES, Committee
from jaxssl.methods.generation import Generation
from jaxssl.types import Embedded, Examples, Key, Setup


@dataclass(frozen=True, kw_only=True)
class ClassifyingGAN:
    """All of a method but its `name`, `streams`, `init` and `step`."""

    _PLAYER: ClassVar[str]  # The state's field for the discriminators.
    _EXTRA_LOGITS: ClassVar[int] = 0

    generator: nn.Module
    discriminator: nn.Module
    weights: Any  # With G's terms `fool` and `feature`.
    latent_size: int = 100
    average_decay: float = 0.999
    """Of the averaged weights, which predict and sample."""

    def __post_init__(self) -> None:
        require_range(self, "latent_size", low=1)
        require_range(self, "average_decay", low=0, high=1)

    def reference_size(self) -> int:
        return STATISTICS_EXAMPLES

    def phases(self: Any) -> dict[float, Method]:
        return {0.0: self}

    def finish(self, key: Key, state: State, reference: Examples) -> State:
        player = self._committee(state.setup).measured(getattr(state, self._PLAYER), reference)
        generator = self._generation(state.setup).measured(key, state.generator)
        return state.replace(generator=generator, **{self._PLAYER: player})

    def predict(self, state: State, x: Float[Array, "n ..."]) -> Float[Array, "n classes"]:
        return self.embed(state, x).probabilities

    def embed(self, state: State, x: Float[Array, "n ..."]) -> Embedded:
        return self._committee(state.setup).embed(getattr(state, self._PLAYER), x)

    def generator_kind(self) -> GeneratorKind:
        return "unconditional" if self.weights.fool or self.weights.feature else None

    def sample(self, state: State, z: Array, labels: Int[Array, " n"]) -> Float[Array, "n ..."]:
        return self._generation(state.setup).sample(state.generator, z, labels)

    def _committee(self, setup: Setup) -> Committee:
        return Committee(self.discriminator, setup, extra_logits=self._EXTRA_LOGITS)

    def _generation(self, setup: Setup) -> Generation:
        return Generation(self.generator, setup, self.latent_size, conditional=False)
