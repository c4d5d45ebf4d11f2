import math

import jax
import jax.numpy as jnp
import pytest

from jaxssl import nets
from jaxssl.errors import UserError
from jaxssl.methods import Adam, ImprovedGAN, ImprovedWeights


def test_losses_by_hand_when_every_logit_is_zero(small_problem):
    method, state, batch, _ = small_problem(
        ImprovedGAN,
        generator=nets.MlpGenerator(hidden=(8,)),
        discriminator=nets.NoisyClassifier(hidden=(8,)),
        weights=ImprovedWeights(fool=1.0, feature=0.0),
        discriminator_optimiser=Adam(rate=0.0),
        loss="dcgan",
        real_target=0.9,
    )
    state.discriminator.params[0]["head"]["gain"] *= 0
    metrics = jax.jit(method.step)(jax.random.key(0), state, batch, jnp.float32(0))[1]
    # Three classes against the implicit one: D = 3 / 4.
    expected = {
        "d/labelled": math.log(3),
        "d/real": -0.9 * math.log(0.75) - 0.1 * math.log(0.25),
        "d/fake": -math.log(0.25),
        "g/fool": -math.log(0.75),
    }
    assert {name: metrics[name].item() for name in expected} == pytest.approx(expected, rel=1e-5)
    assert method.name() == "sgan"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"discriminator": nets.MlpClassifier(hidden=(8,))}, "without batch norm"),
        ({"real_target": 0.9}, "no probability to smooth"),
        ({"weights": ImprovedWeights()}, "needs its penalty"),
    ],
)
def test_wgan_refuses_what_it_cannot_honour(small_problem, changes, message):
    with pytest.raises(UserError, match=message):
        small_problem(ImprovedGAN, **changes)
