"""The demo against LabelSpreading on the same labels: python -m bench.digits [--seeds N]"""

import argparse
import tempfile
from dataclasses import replace

import numpy as np
from sklearn.semi_supervised import LabelSpreading

from jaxssl.cli.process import configure_process
from jaxssl.config.files import find_config, load_config
from jaxssl.data.dataset import Dataset
from jaxssl.train.loop import train

# Both kernels, so that the comparison is with the better one.
BASELINES = {
    "LabelSpreading, 7 neighbours": LabelSpreading(kernel="knn", alpha=0.8, max_iter=1000),
    "LabelSpreading, RBF": LabelSpreading(gamma=4, alpha=0.8, max_iter=1000),
}


def baseline_error(model: LabelSpreading, dataset: Dataset) -> float:
    x, x_test = (split.x.reshape(len(split.x), -1) / 255 for split in (dataset.train, dataset.test))
    return 100 * (1 - model.fit(x, dataset.train.y).score(x_test, dataset.test.y))


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.digits", description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    seeds = range(parser.parse_args().seeds)
    configure_process()
    experiment = load_config(find_config("digits_etgan"))
    errors: dict[str, list[float]] = {name: [] for name in ("EnhancedTGAN", *BASELINES)}
    for seed in seeds:
        with tempfile.TemporaryDirectory() as workdir:
            _, dataset, summary = train(replace(experiment, seed=seed), workdir)
        errors["EnhancedTGAN"].append(summary["test_error"])
        for name, model in BASELINES.items():
            errors[name].append(baseline_error(model, dataset))
    for name, values in errors.items():
        each = ", ".join(f"{value:.2f}" for value in values)
        print(f"{name}: {np.mean(values):.2f} ± {np.std(values, ddof=1):.2f} % ({each})")


if __name__ == "__main__":
    main()
