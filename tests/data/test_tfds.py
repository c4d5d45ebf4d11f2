import numpy as np
import pytest
import requests

from jaxssl.data.reading import Reading, read_source
from jaxssl.data.tensorflow import import_tensorflow
from jaxssl.errors import UserError

X = np.random.default_rng(0).integers(256, size=(9, 8, 8, 3), dtype=np.uint8)
Y = np.arange(9) % 3


@pytest.fixture(autouse=True)
def tfds(tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
    import_tensorflow()
    import tensorflow_datasets

    monkeypatch.setattr(tensorflow_datasets.core.utils.gcs_utils, "_is_gcs_disabled", True)
    return tensorflow_datasets


def pairs(x, y):
    return sorted((image.tobytes(), int(label)) for image, label in zip(x, y, strict=True))


def test_a_set_is_prepared_once_and_then_loads_from_its_files(tfds, tmp_path):
    prepared = []

    class ToyImages(tfds.core.GeneratorBasedBuilder):
        VERSION = tfds.core.Version("1.0.0")
        url_infos = None

        def _info(self):
            features = {
                "image": tfds.features.Image(shape=(8, 8, 3)),
                "label": tfds.features.ClassLabel(num_classes=3),
            }
            return tfds.core.DatasetInfo(
                builder=self,
                features=tfds.features.FeaturesDict(features),
                supervised_keys=("image", "label"),
            )

        def _split_generators(self, _):
            prepared.append(True)
            return {
                "train": self._generate_examples(range(6)),
                "test": self._generate_examples(range(6, 9)),
            }

        def _generate_examples(self, rows):
            return ((i, {"image": X[i], "label": Y[i]}) for i in rows)

    first, second = (
        read_source(Reading(source="tfds:toy_images")),
        read_source(Reading(source="tfds:toy_images")),
    )
    assert len(prepared) == 1
    assert (tmp_path / "toy_images").is_dir()
    assert pairs(second.train.x, second.train.y) == pairs(X[:6], Y[:6])
    assert pairs(second.test.x, second.test.y) == pairs(X[6:], Y[6:])
    np.testing.assert_array_equal(first.train.x, second.train.x)  # The label draw needs one order.


def test_an_absent_set_fails_at_once_offline_and_names_the_folder(tmp_path, monkeypatch):
    tried = []

    def offline(url, **_):
        tried.append(url)
        raise requests.ConnectionError

    monkeypatch.setattr(requests, "head", offline)
    with pytest.raises(
        UserError, match=f"not in {tmp_path}, and its download failed: no connection"
    ):
        read_source(Reading(source="tfds:cifar10"))
    assert len(tried) == 1


@pytest.mark.parametrize("name", ["cifar1o", "no such/set:!"])
def test_an_unknown_name_gets_a_short_message(name):
    with pytest.raises(UserError, match="knows no such name") as error:
        read_source(Reading(source=f"tfds:{name}"))
    assert len(str(error.value)) < 300
