"""Reading TensorFlow Datasets, with no network call if the set is already prepared."""

from pathlib import Path
from typing import Any

import numpy as np

from jaxssl.data.tensorflow import import_tensorflow
from jaxssl.errors import UserError

_ADVICE = "Point TFDS_DATA_DIR at a prepared copy, or pass --data.source FILE.npz."


def read_tfds(name: str) -> dict[str, np.ndarray]:
    """The train and test splits of a supervised data set, as arrays."""
    import_tensorflow()
    builder = _prepared(name)
    info = builder.info
    if "train" not in info.splits or not info.supervised_keys:
        raise UserError(f"tfds:{name} has no train split of (image, label) pairs.\nChoose another.")
    if None in info.features[info.supervised_keys[0]].shape:
        raise UserError(
            f"the images of tfds:{name} differ in size.\nSave them in a folder for each class."
        )
    arrays = {}
    for split in {"train", "test"} & set(info.splits):
        pairs = builder.as_dataset(split, as_supervised=True).batch(4096).as_numpy_iterator()
        arrays[f"x_{split}"], arrays[f"y_{split}"] = map(np.concatenate, zip(*pairs, strict=True))
    return arrays


def _prepared(name: str) -> Any:
    """A builder whose files are on disk, downloaded first if need be."""
    import requests
    import tensorflow_datasets as tfds
    from tensorflow_datasets.core import constants, read_only_builder
    from tensorflow_datasets.core.utils import gcs_utils

    gcs_utils._is_gcs_disabled = True  # TFDS has no public switch for its probes of Google Cloud.
    folder = Path(constants.get_default_data_dir()).expanduser()
    missing = f"tfds:{name} is not in {folder}"
    try:
        try:
            return read_only_builder.builder_from_files(name, data_dir=folder)
        except tfds.core.DatasetNotFoundError:
            builder = tfds.builder(name, data_dir=folder)
    except (ValueError, TypeError):  # Unknown or malformed; TFDS's text lists every data set.
        raise UserError(f"{missing}, and TFDS knows no such name.\nCheck the spelling.") from None
    try:
        for url in list(builder.url_infos or ())[:1]:
            requests.head(url, timeout=10)  # Offline, TFDS itself would retry for minutes.
        builder.download_and_prepare(
            download_config=tfds.download.DownloadConfig(try_download_gcs=False)
        )
    except Exception as error:  # Builders raise many kinds, and each means that there is no data.
        cause = "no connection" if isinstance(error, requests.RequestException) else error
        raise UserError(f"{missing}, and its download failed: {cause}.\n{_ADVICE}") from None
    return builder
