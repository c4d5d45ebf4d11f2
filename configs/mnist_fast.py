"""The quickest way to a low error on MNIST with 100 labels: under 5 minutes on 2 cores.

It is mnist_fixmatch with an optimiser and batches for a short run, and has no generator.
"""

from jaxssl.config.experiment import Experiment
from jaxssl.config.files import shipped
from jaxssl.config.sweep import changed
from jaxssl.methods import Muon


def build() -> Experiment:
    changes = {
        "method.classifier_optimiser": Muon(rate=0.04, weight_decay=0.03, decay_from=0.2),
        "batch.labelled": 16,
        "batch.unlabelled": 64,
        "steps": 4000,
    }
    return changed(shipped("mnist_fixmatch"), changes)
