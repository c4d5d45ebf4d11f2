import json
from dataclasses import replace

import jax
import numpy as np
import pytest

from jaxssl.config.files import find_config, load_config, shipped_configs
from jaxssl.config.stored import differences, from_json, to_json
from jaxssl.errors import UserError
from jaxssl.methods.players import count_parameters
from jaxssl.train.loop import train
from jaxssl.train.run import prepare
from jaxssl.types import BatchSizes

SHAPES = {"mnist": (28, 28, 1), "svhn": (32, 32, 3), "cifar": (32, 32, 3), "facescrub": (64, 64, 3)}


def on_made_up_data(name, folder):
    experiment, data = load_config(find_config(name)), name.split("_")[0]
    if data in ("flo", "awa", "cub", "sun"):
        np.savez(folder / "data.npz", x_train=np.eye(8), y_train=np.arange(8) % 2)
        (folder / "classes.csv").write_text("class,size\n0,1\n1,2\n2,3\n")
        paths = {"source": str(folder / "data.npz"), "attributes": str(folder / "classes.csv")}
        return replace(experiment, data=replace(experiment.data, **paths))
    if data not in SHAPES:
        return experiment
    y = np.arange(200) % (100 if data == "facescrub" else 10)
    x = np.random.default_rng(0).integers(256, size=(200, *SHAPES[data]), dtype=np.uint8)
    np.savez(folder / "data.npz", x_train=x, y_train=y, x_test=x[:7], y_test=y[:7])
    source = str(folder / "data.npz")
    return replace(experiment, data=replace(experiment.data, source=source, labels_per_class="all"))


@pytest.mark.parametrize("name", shipped_configs())
def test_every_config_survives_json_and_fits_its_data(name, tmp_path):
    experiment = on_made_up_data(name, tmp_path)
    assert from_json(json.loads(json.dumps(to_json(experiment)))) == experiment
    dataset, _, program = prepare(experiment)
    x = dataset.train.x[:3].astype(np.float32)
    output = jax.eval_shape(experiment.method.predict, program.abstract_state, x)
    assert output.shape == (3, len(dataset.description.classes))


def test_the_face_networks_are_about_as_large_as_cifars(tmp_path):
    faces, cifar = (
        count_parameters(prepare(on_made_up_data(name, tmp_path))[2].abstract_state)
        for name in ("facescrub_etgan", "cifar_etgan")
    )
    assert 1 < faces / cifar < 1.4


def test_facescrub_trains_on_100_classes_of_64x64(tmp_path):
    base = on_made_up_data("facescrub_etgan", tmp_path)
    narrow = {
        name: getattr(base.method, name).clone(width=0.01)
        for name in ("generator", "discriminator", "classifier")
    }
    method = replace(base.method, **narrow, num_classifiers=1, generated_from=0.0)
    batch = BatchSizes(labelled=4, unlabelled=4, generated=4)
    model, _, summary = train(replace(base, method=method, batch=batch, steps=2), tmp_path / "run")
    assert (summary["n_labelled"], summary["n_test"]) == (200, 7)
    assert model.samples(2).shape == (100, 2, 64, 64, 3)


def test_differences_are_named_like_flags(tiny):
    changed = replace(tiny, seed=3, method=replace(tiny.method, vat_radius=9.0))
    assert differences(to_json(tiny), to_json(changed)) == {
        "method.vat-radius": (tiny.method.vat_radius, 9.0),
        "seed": (0, 3),
    }


def test_a_setting_that_json_cannot_hold_is_refused(tiny):
    with pytest.raises(UserError, match="cannot be stored"):
        to_json(replace(tiny.method, classifier=tiny.method.classifier.clone(hidden=(print,))))
