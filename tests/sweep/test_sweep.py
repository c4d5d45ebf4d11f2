import csv
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from jaxssl.config.files import find_sweep, load_sweep, shipped_configs
from jaxssl.config.sweep import changed
from jaxssl.errors import UserError
from jaxssl.sweep import local, plan, slurm, tables
from jaxssl.sweep.jobs import failure
from jaxssl.sweep.results import Results, Scores, gather
from jaxssl.train.model import load_model
from tests.sweep.stand_ins import Probe

FILE = Path(__file__).parent / "own_sweep.py"
FLAGS = "--steps", 60, "--data.labels-per-class", 50


@pytest.fixture(scope="module")
def swept(command, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("swept")
    assert command("sweep", FILE, "--workdir", workdir, *FLAGS) == 1
    return workdir


def test_a_failed_run_has_its_cause_and_the_rest_their_scores(swept):
    rows = list(csv.DictReader((swept / "results.csv").read_text().splitlines()))
    assert [row["status"] for row in rows] == ["finished"] * 2 + ["failed"] * 2 + ["finished"] * 2
    assert "NaN or infinity at step 3" in rows[2]["cause"]
    summary = json.loads((swept / "slow_1,labels-per-class=50/seed1/summary.json").read_text())
    assert (summary["steps"], summary["seed"], summary["n_labelled"]) == (60, 1, 500)
    assert float(rows[5]["test_error"]) == summary["test_error"]
    assert "NaN or infinity" in (swept / "report.html").read_text()
    assert "| 0 of 2 |" in (swept / "table.md").read_text()


def test_a_killed_sweep_ends_with_the_same_results(swept, command, tmp_path, capsys):
    arguments = "sweep", FILE, "--workdir", tmp_path, *FLAGS
    with subprocess.Popen([sys.executable, "-m", "jaxssl.main", *map(str, arguments)]) as process:
        while not list(tmp_path.glob("*/seed0/checkpoints/*")) and process.poll() is None:
            time.sleep(0.02)
        time.sleep(random.Random(0).random())
        process.kill()
    assert not (tmp_path / "results.csv").exists()
    assert command(*arguments) == 1
    for name in ("results.csv", "table.md", "table.tex"):
        assert (tmp_path / name).read_bytes() == (swept / name).read_bytes()

    def times():
        return {path: path.stat().st_mtime_ns for path in tmp_path.glob("*/*/*.json")}

    before, _ = times(), capsys.readouterr()
    assert command(*arguments, "--variants", "slow_1", "base") == 0
    assert "4 of 4 runs are finished" in capsys.readouterr().out
    assert command(*arguments, "--batch.labelled", 8) == 1
    assert "batch.labelled: was 32, now 8" in capsys.readouterr().err
    assert times() == before


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--step", "3"], "Did you mean --steps?"),
        (["--variants", "x"], "no variant x"),
        (["--config", "digits_etgan"], "takes no base config"),
        (["--data.source", "absent.npz"], "does not exist"),
        (["--seeds", "99999"], "over 10000 runs"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(command, tmp_path, capsys, flags, message):
    assert command("sweep", FILE, "--workdir", tmp_path / "new", *flags) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "new").exists()


def test_a_zero_shot_sweep_of_format_1_still_opens():
    stored = Path(__file__).parent / "format1"
    expected = json.loads((stored / "expected.json").read_text())
    assert gather(stored).csv().splitlines() == (stored / "results.csv").read_bytes().splitlines()
    model = load_model(stored / "wgran" / "seed0")
    probabilities = model.probabilities(np.array(expected["x"], np.float32))
    np.testing.assert_allclose(probabilities, expected["probabilities"], atol=1e-4)
    np.testing.assert_allclose(model.samples(1).mean(axis=(1, 2)), expected["samples"], atol=1e-3)


def test_other_peoples_results_are_not_overwritten(command, tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    assert command("sweep", FILE, "--workdir", tmp_path) == 1
    assert (tmp_path / "results.csv").read_text() == "mine"


@pytest.mark.parametrize("name", shipped_configs("sweeps"))
def test_every_shipped_sweep_has_distinct_rows(name):
    sweep = load_sweep(find_sweep(name))
    rows, experiments = zip(*plan.expand(sweep, lambda base: base, ()), strict=True)
    assert len(set(experiments)) == len(rows) > 1
    assert sum(row.published is not None for row in rows) == len(sweep.published)


def test_a_flag_does_not_undo_a_variant():
    sweep, vat = load_sweep(find_sweep("digits_ablation")), "method.weights.vat"
    rows = plan.expand(sweep, lambda base: changed(base, {vat: 0.5}), [vat])
    weights = {row.variant: experiment.method.weights.vat for row, experiment in rows}
    assert (weights["full"], weights["no_vat"]) == (0.5, 0)
    with pytest.raises(UserError, match=r"no setting method\.weights\.vet"):
        changed(rows[0][1], {"method.weights.vet": 0})


def test_the_table_by_hand():
    def scores(name, errors, published=None):
        row = plan.Row(name, {"data.source": "a|b_$.npz"}, [0, 1, 2], 1, published)
        return Scores(row, {seed: {"test_error": e} for seed, e in errors.items()}, {})

    rows = [scores("base", {0: 1, 1: 2, 2: 6}, 0.42), scores("no_vat", {0: 0, 2: 3})]
    table = tables.cells(Results(["test_error"], rows))
    assert [row[2:] for row in table] == [
        ["Runs", "Test error, %", "Difference from base", "Published"],
        ["3", f"3.00 ± {np.sqrt(7):.2f}", "", "0.42"],
        ["2 of 3", "1.50 ± 2.12", "-2.00 ± 1.41", ""],
    ]
    assert r"| no_vat  | a\|b\_\$.npz |" in tables.markdown(table)
    assert r"no\_vat & a\textbar{}b\_\$.npz & 2 of 3 & 1.50 $\pm$ 2.12 & $-$2.00" in tables.latex(
        table
    )


def test_each_gpu_gets_a_worker_and_a_crash_fails_one_job(tmp_path):
    jobs, ended = [Probe({0: tmp_path / name}) for name in ("a", "crash", "b", "c")], []
    local.run_locally(jobs, os.getpid, ended.append, ["7", "9"])
    assert len(ended) == 4
    assert "ended by SIGKILL" in failure(tmp_path / "crash")
    seen = {name: (tmp_path / name).read_text() for name in "abc"}
    assert seen["a"] == "9"
    assert set(seen.values()) <= {"7", "9"}


def test_the_slurm_script_asks_for_what_the_flags_say(tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.which", lambda name: name)
    wanted = slurm.Slurm(partition="long", gpus=4, nodes=2, option=["account=lab", "--exclusive"])
    script = slurm.executor(tmp_path, wanted)._make_submission_file_text("true", "")
    flags = {line.removeprefix("#SBATCH --") for line in script.splitlines()}
    assert flags >= {"partition=long", "gpus-per-node=4", "ntasks-per-node=4", "nodes=2"}
    assert flags >= {"requeue", "signal=USR2@90", "account=lab", "exclusive"}
