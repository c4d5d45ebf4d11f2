import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jaxssl
from jaxssl import SemiSupervisedClassifier

RNG = np.random.default_rng(0)
TRUTH = np.repeat([3, 7, 42], [400, 100, 20])  # As uneven as 20 to 1.
WIDE = RNG.normal(size=(520, 128)) + 0.5 * RNG.normal(size=(43, 128))[TRUTH]
FEW = np.where(np.isin(np.arange(520), np.r_[:4, 400:404, 500:504]), TRUTH, -1)


@pytest.fixture(scope="module")
def wide():
    return SemiSupervisedClassifier().fit(WIDE, FEW)


def test_clusters_of_uneven_size_beat_labels_alone(wide):
    alone = LogisticRegression().fit(WIDE[FEW > 0], FEW[FEW > 0])
    assert wide.summary_["method"] == "mixture"
    assert wide.score(WIDE, TRUTH) > max(0.98, alone.score(WIDE, TRUTH))
    assert wide.classes_.tolist() == [3, 7, 42]
    assert wide.score(WIDE, FEW) == 1  # Unlabelled rows are not scored.
    np.testing.assert_allclose(wide.predict_proba(WIDE).sum(axis=1), 1, rtol=1e-5)


def test_unlabelled_data_is_left_out_where_the_classes_are_not_the_clusters():
    marked = np.arange(520) % 2
    x = WIDE + 3 * (WIDE[0] * (np.arange(520) % 5)[:, None])
    x[:, 0] = 0.1 * marked + 0.02 * np.random.default_rng(1).normal(size=520)
    y = np.where(np.arange(520) % 13 == 0, marked, -1)
    auto, never = (SemiSupervisedClassifier(use_unlabelled=u).fit(x, y) for u in ("auto", "never"))
    assert auto.score(x, marked) >= never.score(x, marked)


def test_saving_and_pickling_keep_the_predictions(wide, tmp_path, command):
    wide.save(tmp_path / "model")
    for copy in (
        SemiSupervisedClassifier.load(tmp_path / "model"),
        pickle.loads(pickle.dumps(wide)),
    ):
        np.testing.assert_array_equal(copy.predict_proba(WIDE), wide.predict_proba(WIDE))
    np.save(tmp_path / "x.npy", WIDE)
    assert command("predict", tmp_path / "model", tmp_path / "x.npy", "--out", tmp_path / "p") == 0
    labels = np.loadtxt(tmp_path / "p", int, delimiter=",", skiprows=1, usecols=1)
    np.testing.assert_array_equal(labels, wide.predict(WIDE))
    with pytest.raises(ValueError, match="not an empty folder"):
        wide.save(tmp_path / "model")


def test_a_grid_search_over_a_pipeline_with_named_classes():
    x = np.random.default_rng(0).normal(size=(60, 2)) + 6 * (np.arange(60) % 2)[:, None]
    y = np.array(["low", "high"] * 10 + [-1] * 40, object)
    pipeline = make_pipeline(StandardScaler(), SemiSupervisedClassifier(steps=200))
    grid = {"semisupervisedclassifier__use_unlabelled": ["always", "never"]}
    halves = [(np.r_[:10, 20:60], np.r_[10:30])]
    search = GridSearchCV(pipeline, grid, cv=halves, error_score="raise").fit(x, y)
    assert search.best_score_ == 1
    assert search.predict([[0, 0], [6, 6]]).tolist() == ["low", "high"]


def test_the_gan_recipe_samples_in_the_users_units():
    y = np.arange(200) % 2
    x = np.random.default_rng(0).normal(size=(200, 2)) + 1000 + 20 * y[:, None]
    model = SemiSupervisedClassifier("gan", steps=500).fit(x, np.where(np.arange(200) < 20, y, -1))
    samples, labels = model.sample(100)
    assert [samples[labels == k].mean() for k in (0, 1)] == pytest.approx([1000, 1020], abs=5)
    assert model.sample(3, y=1)[1].tolist() == [1, 1, 1]


def test_mistakes_are_explained(wide):
    with pytest.raises(NotFittedError):
        clone(wide).predict(WIDE)
    with pytest.raises(ValueError, match='recipe="gan"'):
        wide.sample()
    with pytest.raises(ValueError, match=r"shape \(128,\)"):
        wide.predict(WIDE[:, :5])
    with pytest.raises(ValueError, match="one of auto"):
        SemiSupervisedClassifier("photos").fit(WIDE, FEW)
    assert not hasattr(jaxssl, "Classifier")
