"""Everything that defines a run."""

from dataclasses import dataclass
from typing import Literal

from jaxssl import ops
from jaxssl.data.dataset import Data, Description
from jaxssl.errors import UserError, require_range
from jaxssl.methods.base import Method
from jaxssl.types import BatchSizes, Setup


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """A method, its data and the length of the run."""

    method: Method
    data: Data
    batch: BatchSizes = BatchSizes()
    steps: int
    """Schedules are fractions of this, so a shortened run is still a whole run."""
    seed: int = 0
    """Sets the label draw, the initial weights and the order of the data."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """Of activations. "auto" is float32 on a CPU and bfloat16 elsewhere."""
    devices: int | None = None
    """How many devices share each batch. None takes all that there are."""
    log_every: int | None = None
    """Steps between rows of metrics.jsonl. None gives about 200 rows a run."""
    save_every: int | None = None
    """Steps between checkpoints. None gives five a run. One is also saved every 10 minutes."""

    def __post_init__(self) -> None:
        wanted = [name for name in vars(Method) if not name.startswith("_")]
        if missing := [name for name in wanted if not hasattr(self.method, name)]:
            raise UserError(
                f"{type(self.method).__name__} is not a method: it lacks {', '.join(missing)}.\n"
                "See jaxssl.methods.base.Method."
            )
        require_range(self, "steps", low=1, high=2**31)
        require_range(self, "seed", low=0, high=2**32)
        given = [
            name
            for name in ("devices", "log_every", "save_every")
            if getattr(self, name) is not None
        ]
        require_range(self, *given, low=1)

    def setup(self, description: Description) -> Setup:
        """What the method is told of this run."""
        if self.data.augment.active and len(description.shape) != 3:
            raise UserError(
                f"this config augments images, but {self.data.source} holds rows of features.\n"
                "Use a config for features, such as moons_etgan."
            )
        return Setup(
            shape=description.shape,
            num_classes=len(description.classes),
            num_examples=description.num_examples,
            batch=self.batch,
            dtype=ops.activation_dtype(self.precision),
            unseen=description.unseen,
        )
