"""A job that only notes its GPU. Workers import it, so it loads nothing heavy."""

import os
import signal
from typing import NamedTuple


class Probe(NamedTuple):
    folders: dict

    def __call__(self):
        if self.folders[0].name == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        self.folders[0].write_text(os.environ["CUDA_VISIBLE_DEVICES"])
