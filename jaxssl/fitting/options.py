"""What a user may say about a fit."""

from dataclasses import dataclass
from typing import Literal, get_args

from jaxssl.backbones import DEFAULT
from jaxssl.errors import UserError, require_range

Recipe = Literal["auto", "pixels", "features", "gan"]
Use = Literal["auto", "always", "never"]


@dataclass(frozen=True, kw_only=True)
class Options:
    """The flags of `jaxssl fit`, which are also the estimator's parameters."""

    recipe: Recipe = "auto"
    use_unlabelled: Use = "auto"
    backbone: str = DEFAULT
    minutes: float | None = None
    steps: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name, kind in (("recipe", Recipe), ("use_unlabelled", Use)):
            if (value := getattr(self, name)) not in get_args(kind):
                raise UserError(f"{name} is {value!r}.\nUse one of {', '.join(get_args(kind))}.")
        require_range(self, "seed", low=0, high=2**32)
        if self.minutes is not None:
            require_range(self, "minutes", low=0.01, high=10**6)
        if self.steps is not None:
            require_range(self, "steps", low=1, high=2**31)
        if self.minutes and self.steps:
            raise UserError("minutes and steps both set the length.\nGive one of them.")
        if self.recipe == "gan" and self.use_unlabelled == "never":
            raise UserError("the gan recipe needs the unlabelled examples.\nChoose another recipe.")
