import sys
from dataclasses import dataclass, replace
from types import ModuleType

import chex
import jax
import numpy as np
import pytest

import jaxssl
from jaxssl.config import files
from jaxssl.data.rows import cache_folder
from jaxssl.methods import METHODS, EnhancedTGAN
from jaxssl.nets import MlpClassifier
from jaxssl.train import traces
from jaxssl.train.run import prepare
from jaxssl.train.stepping import Stepper
from tests.small import short_run


@pytest.fixture(autouse=True)
def keeping(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv(jaxssl.KEEP_STARTS, "1")
    monkeypatch.setattr(jaxssl, "IMPORTED_AT", float("inf"))
    monkeypatch.setattr(traces, "_loaded", {})
    monkeypatch.setattr(traces, "files_run", set())
    monkeypatch.setattr(files, "files_run", traces.files_run)


@pytest.fixture
def whitened(tiny):
    return replace(tiny, method=replace(tiny.method, whiten=True))


def after_two_steps(experiment):
    _, feed, program = prepare(experiment)
    stepper = Stepper(program, feed, program.init(), 0)
    return stepper.run_to(2), stepper.state


def kept(suffix):
    return sorted(cache_folder("starts").glob(f"*.{suffix}"))


def step(): ...


def name(*settings, arguments=(1.0,)):
    return traces._name(step, settings, arguments)


def test_a_repeated_start_uses_what_was_kept_and_gives_the_same_result(whitened, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv(jaxssl.KEEP_STARTS, "0")
        expected = after_two_steps(whitened)
    assert not cache_folder("starts").exists()
    chex.assert_trees_all_equal(after_two_steps(whitened), expected)
    before = {path: path.stat().st_mtime_ns for path in kept("step") + kept("whitening")}
    assert len(before) == 2
    assert not cache_folder("starts").stat().st_mode & 0o077

    traces._loaded.clear()
    monkeypatch.setattr(jax.export, "export", lambda *_: pytest.fail("traced again"))
    chex.assert_trees_all_equal(after_two_steps(whitened), expected)
    assert {path: path.stat().st_mtime_ns for path in before} == before

    other = replace(whitened, seed=1, data=replace(whitened.data, validation=0.5))
    whitening = prepare(other)[2].init().whitening
    assert abs(whitening.mean - expected[1].whitening.mean).max() > 1e-3


@pytest.mark.parametrize("kind", METHODS)
def test_every_methods_step_can_be_kept(kind):
    _, feed, program = prepare(*short_run(kind))
    (step, *settings), bounds = program._phases[0], map(np.int32, (0, 1, 2))
    arguments = program.abstract_state, program._step_key, next(feed.blocks(0)), *bounds
    state, _ = traces.lower_step(step, settings, *arguments).out_info
    chex.assert_trees_all_equal_shapes_and_dtypes(state, program.abstract_state)
    assert len(kept("step")) == 1


def test_other_seeds_in_the_process_share_the_compiled_step(tiny, caplog):
    with jax.log_compiles():
        after_two_steps(tiny)
        assert "stored_step" in caplog.text
        caplog.clear()
        after_two_steps(replace(tiny, seed=1))
        assert "stored_step" not in caplog.text


def test_a_cache_that_cannot_be_written_does_not_stop_a_run(tiny, tmp_path):
    (tmp_path / "cache").write_text("a file where the folder should be")
    assert after_two_steps(tiny)[0]["c/loss"].shape == (2,)


def test_settings_shapes_and_jax_options_change_the_name(tiny):
    deeper = replace(tiny.method, classifier=replace(tiny.method.classifier, slope=0.2))
    names = [name(tiny.method), name(deeper), name(tiny.method, arguments=(1,))]
    with jax.default_matmul_precision("highest"):
        names.append(name(tiny.method))
    assert len(set(names) - {None}) == 4
    assert name(tiny.method) == names[0]


@pytest.mark.parametrize("kind", ["config", "module"])
def test_code_that_has_run_and_the_variables_it_names_change_the_name(kind, monkeypatch, tmp_path):
    path, variable = tmp_path / "patch.py", f"TOGGLE_OF_{kind}"
    path.write_text(
        "from jaxssl.config.files import shipped\nbuild = lambda: shipped('moons_etgan')"
    )
    if kind == "config":
        files.load_config(path)
    else:
        monkeypatch.setitem(sys.modules, "patch", ModuleType("patch"))
        sys.modules["patch"].__file__ = str(path)
    first = name()
    monkeypatch.setenv(variable, "1")
    assert name() == first
    path.write_text(f"os.environ['{variable}']")
    second = name()
    monkeypatch.setenv(variable, "2")
    assert len({first, second, name()} - {None}) == 3

    monkeypatch.setattr(jaxssl, "IMPORTED_AT", path.stat().st_ctime - 1e-3)
    assert name() is None


def test_nothing_is_kept_for_a_class_of_ones_own(tiny):
    @dataclass(frozen=True, kw_only=True)
    class Method(EnhancedTGAN): ...

    class Network(MlpClassifier): ...

    assert name(Method(**vars(tiny.method))) is None
    assert name(replace(tiny.method, classifier=Network())) is None
