"""CBN-CGAN's scikit-learn baselines, on all labels: python -m bench.classical [--source SPEC]"""

import argparse
import time

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from jaxssl.data.reading import Reading, read_source

BASELINES = {
    "tree": DecisionTreeClassifier(max_depth=100, random_state=0),
    "forest": RandomForestClassifier(200, random_state=0, n_jobs=-1),
    "svm": SVC(C=100, gamma="auto", cache_size=2000),
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.classical", description=__doc__)
    parser.add_argument("--source", default="tfds:mnist")
    source = read_source(Reading(source=parser.parse_args().source))
    (x, y), (x_test, y_test) = (
        (split.x.reshape(len(split.y), -1) / np.float32(255), split.y)
        for split in (source.train, source.test)
    )
    for name, model in BASELINES.items():
        began = time.perf_counter()
        accuracy = 100 * model.fit(x, y).score(x_test, y_test)
        print(f"{name}: {accuracy:.2f} % in {time.perf_counter() - began:.0f} s", flush=True)


if __name__ == "__main__":
    main()
