"""Signals, kills, full disks and divergence, on a method of the user's own in a config file."""

import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import chex
import pytest

from jaxssl.config.files import load_config
from jaxssl.errors import UserError
from jaxssl.train.checkpoints import Checkpoints
from jaxssl.train.logs import read_metrics
from jaxssl.train.loop import train
from jaxssl.train.model import load_model

CONFIG = Path(__file__).parent / "own_method.py"
EXPERIMENT = load_config(CONFIG)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    workdir = tmp_path_factory.mktemp("unbroken")
    return train(EXPERIMENT, workdir).model.state, read_metrics(workdir)


def run_command(workdir, prelude):
    """The real command in a process of its own, after `prelude` has planted a fault."""
    program = f"import os, sys\n{prelude}\nfrom jaxssl.main import main\nsys.exit(main())"
    arguments = [sys.executable, "-c", program, "--config", CONFIG, "--workdir", workdir]
    done = subprocess.run(arguments, capture_output=True, text=True, timeout=200)
    assert "Traceback" not in done.stderr
    return done


def before_call(owner, name, count, action):
    return f"""
from jaxssl.train.{owner.lower()} import *
original, calls = {name}, []
def planted(*arguments, **options):
    calls.append(1)
    if len(calls) == {count}:
        {action}
    return original(*arguments, **options)
{name} = planted"""


def assert_resumes(workdir, unbroken, step):
    assert Checkpoints(workdir).steps()[-1] == step
    model, _, summary = train(EXPERIMENT, workdir)
    assert summary["resumed_from"] == step
    chex.assert_trees_all_equal(model.state, unbroken[0])
    assert read_metrics(workdir) == unbroken[1]
    assert sorted(int(p.name) for p in workdir.glob("checkpoints/*")) == [20, 40, 60, 80, 100]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_says_how_to_resume(tmp_path, unbroken, number):
    fault = before_call("stepping", "Stepper.run_to", 1, f"os.kill(os.getpid(), {number})")
    done = run_command(tmp_path, fault)
    assert done.returncode == 128 + number
    assert "saved step 1 of 100" in done.stderr
    assert "same command" in done.stderr
    assert_resumes(tmp_path, unbroken, 1)


def test_a_kill_during_a_save_leaves_the_checkpoint_before(tmp_path, unbroken):
    fault = """
def kill_before_commit(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith("checkpoints/60"):
        os.kill(os.getpid(), 9)
sys.addaudithook(kill_before_commit)"""
    assert run_command(tmp_path, fault).returncode == -signal.SIGKILL
    assert list(tmp_path.glob("checkpoints/60.*"))
    assert_resumes(tmp_path, unbroken, 40)


def test_a_full_disk_names_the_path_and_loses_nothing(tmp_path, unbroken):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))"
    done = run_command(tmp_path, before_call("checkpoints", "Checkpoints.save", 3, limit))
    assert done.returncode == 1
    assert f"cannot write the checkpoint {tmp_path}/checkpoints/60" in done.stderr
    assert len(done.stderr.splitlines()) == 2
    assert_resumes(tmp_path, unbroken, 40)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"nan_loss_at": 47}, "at step 47 in c/labelled. The last finite checkpoint is step 40"),
        ({"nan_weights_at": 60}, "at step 60 in params. The last finite checkpoint is step 40"),
    ],
)
def test_divergence_names_the_step_and_is_never_saved(tmp_path, fault, message):
    with pytest.raises(UserError, match=message):
        train(replace(EXPERIMENT, method=replace(EXPERIMENT.method, **fault)), tmp_path)
    chex.assert_tree_all_finite(load_model(tmp_path, [type(EXPERIMENT.method)]).state)
    assert not (tmp_path / "summary.json").exists()


def test_the_resident_feed_trains_without_tensorflow(tmp_path):
    done = run_command(
        tmp_path, "sys.modules['tensorflow'] = sys.modules['tensorflow_datasets'] = None"
    )
    assert done.returncode == 0
    assert (tmp_path / "curves.png").exists()


def test_training_does_not_import_an_installed_pytorch(tmp_path):
    (tmp_path / "torch.py").write_text("raise SystemExit('PyTorch was imported')")
    done = run_command(tmp_path / "run", f"sys.path.insert(0, {str(tmp_path)!r})")
    assert done.returncode == 0, done.stderr


def test_a_checkpoint_restores_on_another_device(tmp_path, unbroken):
    fault = """
import jax
jax.config.update("jax_num_cpu_devices", 2)
jax.config.update("jax_default_device", jax.devices()[1])
sys.argv += ["--devices", "1"]"""
    assert run_command(tmp_path, fault).returncode == 0
    chex.assert_trees_all_equal(load_model(tmp_path, [type(EXPERIMENT.method)]).state, unbroken[0])
