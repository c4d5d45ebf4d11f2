import json
import os
import platform
import re
import subprocess
import sys
from operator import attrgetter

import numpy as np
import pytest
from PIL import Image

from jaxssl.cli.options import experiment_parser, parse_experiment
from jaxssl.config.files import shipped
from jaxssl.config.stored import flattened, to_json
from jaxssl.main import main
from jaxssl.train.model import load_model


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def status(*arguments):
    try:
        return main(arguments)
    except SystemExit as error:
        return error.code


def test_moons_from_the_command_line_to_its_figures(tmp_path):
    assert status("--config", "configs/moons_etgan.py", "--seed", "1") == 0
    workdir = tmp_path / "runs/moons_etgan"
    assert json.loads((workdir / "summary.json").read_text())["test_error"] < 2
    assert min(Image.open(workdir / name).width for name in ("boundary.png", "curves.png")) > 500
    upper, lower = load_model(workdir).samples(1000)
    for points in (upper + np.array([0.5, 0.25]), np.array([0.5, 0.25]) - lower):
        assert np.median(np.abs(np.hypot(*points.T) - 1)) < 0.1  # On the unit half circle,
        angles = np.clip(np.arctan2(points[:, 0], points[:, 1]), -np.pi / 2, np.pi / 2)
        assert np.histogram(angles, 8, (-1.58, 1.58))[0].min() > 40  # and from end to end.


def test_flags_reach_every_level():
    flags = "--config cifar_etgan --steps 7 --data.labels-per-class all --method.whiten False"
    flags += " --method.classifier.width 0.5 --method.generator.channels 8 16 --batch.labelled=4"
    _, experiment = parse_experiment(experiment_parser("test", ""), flags.split())
    method = experiment.method
    assert (experiment.steps, experiment.data.labels_per_class, experiment.batch.labelled) == (
        7,
        "all",
        4,
    )
    assert (method.whiten, method.classifier.width, method.generator.channels) == (
        False,
        0.5,
        (8, 16),
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train", "--config is required"),
        ("trian", "invalid choice"),
        ("--config cifar_egtan", "Did you mean cifar_etgan?"),
        ("--config digits_etgan --stpes 3", "--steps"),
        ("--config digits_etgan --workdri x", "--workdir"),
        ("--config digits_etgan --labels-per-class 3", "--data.labels-per-class?"),
        ("--config digits_etgan --steps 0", "steps is 0"),
        ("--config digits_etgan --method.weights.vat -1", "vat is -1"),
        ("--config digits_etgan --method.vat-radius nan", "vat-radius is nan"),
        ("--config digits_etgan --data.source gone.npz", "gone.npz does not exist"),
        ("--config digits_etgan --data.labels-per-class 500", "Use 131 or fewer"),
        ("--config digits_etgan --data.source moons", "rows of features"),
        ("--config cifar_etgan --data.source digits --data.labels-per-class 5", "too small"),
    ],
)
def test_a_mistake_gets_one_short_message_and_writes_nothing(arguments, message, capsys, tmp_path):
    assert status(*arguments.split()) in (1, 2)
    error = capsys.readouterr().err
    assert message in error
    assert len(error.splitlines()) <= 4
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def build():\n    return Experimnt()", "line 2: NameError"),
        ("def build(:", "SyntaxError"),
        ("steps = 3", "builds no experiment"),
    ],
)
def test_a_broken_config_file_is_explained(source, message, tmp_path, capsys):
    (tmp_path / "mine.py").write_text(source)
    assert status("--config", "mine.py") == 1
    assert message in capsys.readouterr().err


def test_a_value_of_the_wrong_type_names_its_flag(capsys):
    assert status("--config", "digits_etgan", "--steps", "many") == 2
    assert "--steps" in capsys.readouterr().err


def test_a_workdir_that_is_a_file_is_explained(tmp_path, capsys):
    (tmp_path / "file").touch()
    assert status("--config", "moons_etgan", "--workdir", "file") == 1
    assert "cannot write file" in capsys.readouterr().err


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the settings are glibc's")
@pytest.mark.parametrize(
    ("present", "expected"),
    [("", "tcache_count=0"), ("glibc.malloc.arena_max=4", "^glibc.malloc.arena_max=4 ")],
)
def test_the_allocator_is_tuned_unless_the_user_has_done_so(present, expected, pytestconfig):
    program = "from jaxssl.cli.process import *; restart_with_tuned_allocator();"
    program += "print(os.environ['GLIBC_TUNABLES'], sys.argv[1])"
    output = subprocess.check_output(
        [sys.executable, "-c", program, "kept"],
        text=True,
        env=os.environ | {"GLIBC_TUNABLES": present},
        cwd=pytestconfig.rootpath,
    )
    assert re.search(expected, output)
    assert output.split()[1:] == ["kept"]


@pytest.mark.parametrize("arguments", [["--help"], ["train", "--help"]])
def test_help_imports_nothing_heavy(arguments, pytestconfig):
    command = [sys.executable, "-X", "importtime", "-m", "jaxssl.main", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, cwd=pytestconfig.rootpath)
    assert "--config" in done.stdout
    assert "numpy" not in done.stderr


def test_a_batch_that_the_method_lacks_is_mentioned(capsys):
    flags = "--config mnist_fixmatch --batch.unlabelled 8 --batch.generated 8"
    parse_experiment(experiment_parser("test", ""), flags.split())
    assert (
        capsys.readouterr().err
        == "fixmatch uses no generated batch, so --batch.generated has no effect.\n"
    )


@pytest.mark.parametrize(
    "name",
    [
        "cifar_fixmatch",
        "mnist_supervised",
        "cifar_ctgan",
        "cifar_sgan",
        "mnist_cbn_cgan",
        "facescrub_etgan",
    ],
)
def test_every_stored_field_is_a_flag(name):
    experiment, flags = shipped(name), []
    for flag in flattened(to_json(experiment)):
        value = attrgetter(flag.replace("-", "_"))(experiment)
        flags += [f"--{flag}", *map(str, value if isinstance(value, tuple) else [value])]
    assert parse_experiment(experiment_parser("", ""), ["--config", name, *flags])[1] == experiment
