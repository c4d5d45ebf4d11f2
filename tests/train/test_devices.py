"""Several devices, several hosts and several seeds at once all give what one device gives."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pytest

from jaxssl.config.files import load_config
from jaxssl.data.reading import read_source
from jaxssl.errors import UserError
from jaxssl.methods import METHODS, CoTrainingGAN
from jaxssl.train.checkpoints import Checkpoints
from jaxssl.train.logs import read_metrics
from jaxssl.train.loop import train, train_together
from jaxssl.train.model import load_model
from tests.small import short_run

ROOT, CONFIG = Path(__file__).parents[2], Path(__file__).parent / "own_method.py"
SHORT_RUNS = """
import sys
from dataclasses import replace
from jaxssl import methods
from jaxssl.ops import winograd
from jaxssl.train import hosts
from jaxssl.train.loop import train
from tests.small import short_run

# Large tiles round enough to move a unit across a kink, which shows in VAT's direction.
winograd._LONGEST_TILE = 4
folder, names, *joining = sys.argv[1:]
if joining:
    hosts.join(2, int(joining[0]), joining[1])
for name in names.split():
    experiment, source = short_run(getattr(methods, name))
    for count in [2] if joining else [1, 4]:
        train(replace(experiment, devices=count), f"{folder}/{count}/{name}", source)
"""
LARGE_TILES = """
import jax, numpy as np
from jaxssl import ops
from jaxssl.train.devices import Devices

rng = np.random.default_rng(0)
both = jax.jit(jax.grad(lambda x, k: (ops.conv(ops.split_batch(x, 2), k) ** 2).sum(), (0, 1)))
for sides in (12, 12), (32, 40):
    x, kernel = (rng.standard_normal(s, np.float32) for s in ((*sides, 6, 32), (3, 3, 32, 32)))
    with Devices(4).sharing():
        assert "all-reduce" in both.lower(x, kernel).compile().as_text()
        split = jax.device_get(both(x, kernel))
    with ops.plain():
        for a, b in zip(split, both(x, kernel)):
            assert np.linalg.norm(a - b) < 1e-4 * np.linalg.norm(b)
"""
EVERY = [kind.__name__ for kind in METHODS]


def start(*arguments, devices=1):
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": str(devices), "PYTHONPATH": str(ROOT)}
    environment["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"  # These runs are mostly compilation.
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen([sys.executable, *map(str, arguments)], env=environment, **pipes)


def ended(*processes):
    """The status and output of each."""
    try:
        outputs = [process.communicate(timeout=500)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    return [(process.returncode, text) for process, text in zip(processes, outputs, strict=True)]


def loopback():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


def assert_alike(first, second, own_types=()):
    """Two run folders, to rounding."""
    for ours, theirs in zip(read_metrics(first), read_metrics(second), strict=True):
        assert ours == pytest.approx(theirs, rel=1e-4, abs=1e-5)
    states = (jax.tree.leaves(load_model(run, own_types).state) for run in (first, second))
    for a, b in zip(*states, strict=True):
        scale = np.abs(np.clip(b, -10, 10).astype(float)).max()  # Some logits are -1e9.
        np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-5 + 1e-3 * scale)


def run_short(folder, names, *joinings):
    processes = [
        start(
            "-c",
            SHORT_RUNS,
            folder / "abc"[:i],
            " ".join(names),
            *joining,
            devices=1 if joining else 4,
        )
        for i, joining in enumerate(joinings)
    ]
    for status, output in ended(*processes):
        assert status == 0, output


def assert_like_one_device(folder, count, name):
    run = folder / str(count) / name
    assert json.loads((run / "summary.json").read_text())["n_devices"] == count
    assert_alike(run, folder / "1" / name)


@pytest.fixture(scope="module")
def on_one_and_four(tmp_path_factory):
    run_short(folder := tmp_path_factory.mktemp("devices"), EVERY, ())
    return folder


@pytest.mark.parametrize(
    "on_two_hosts", [["CoTrainingGAN", "Supervised"], pytest.param(EVERY, marks=pytest.mark.slow)]
)
def test_methods_on_four_devices_and_on_two_hosts(on_one_and_four, on_two_hosts):
    """Co-training has tables, and the run of labels only is streamed."""
    folder, address = on_one_and_four, loopback()
    run_short(folder, on_two_hosts, (0, address), (1, address))
    assert not (folder / "a").exists()  # The second host writes nothing.
    for count, names in {4: EVERY, 2: on_two_hosts}.items():
        for name in names:
            assert_like_one_device(folder, count, name)


def test_large_tiles_on_four_devices_give_the_plain_gradients():
    ((status, output),) = ended(start("-c", LARGE_TILES, devices=4))
    assert status == 0, output


def on_hosts(workdir, *flags):
    command = "-m", "jaxssl.main", "--config", CONFIG, "--workdir", workdir, *flags
    joining = "--hosts", 2, "--coordinator", loopback()
    return [start(*command, *joining, "--host", i) for i in (0, 1)]


def test_a_killed_host_ends_the_other_and_any_number_of_devices_resumes(tmp_path):
    flags, run = ("--steps", 2000, "--save-every", 50), tmp_path / "run"

    def stop_second_host(number):
        leader, other = on_hosts(run, *flags)
        saved = max(Checkpoints(run).steps(), default=0)
        while max(Checkpoints(run).steps(), default=0) == saved and leader.poll() is None:
            time.sleep(0.02)
        other.send_signal(number)
        (status, output), _ = ended(leader, other)
        assert "Traceback" not in output
        return status, output

    status, output = stop_second_host(signal.SIGKILL)
    assert status == 1
    assert "lost contact with another host" in output
    status, output = stop_second_host(signal.SIGTERM)
    assert status == 128 + signal.SIGTERM
    assert "Resuming" in output
    assert "stopped, and saved" in output
    experiment = replace(load_config(CONFIG), steps=2000, save_every=2000)
    assert train(experiment, run).summary["resumed_from"] > 50
    unbroken = train(experiment, tmp_path / "unbroken").model.state
    resumed = load_model(run, [type(experiment.method)]).state
    np.testing.assert_allclose(resumed.params, unbroken.params, atol=2e-2)


def test_more_devices_than_there_are_is_refused(tiny, tmp_path):
    with pytest.raises(UserError, match="--devices is 3, but there are 1"):
        train(replace(tiny, devices=3), tmp_path)


@pytest.mark.parametrize("validation", [0.0, 0.2])
def test_seeds_in_one_program_match_seeds_alone(tmp_path, validation):
    experiment, source = short_run(CoTrainingGAN)
    if validation:  # Then each seed has a table of its own.
        experiment = load_config(CONFIG)
        experiment = replace(experiment, data=replace(experiment.data, validation=validation))
        source = read_source(experiment.data)
    seeds = {tmp_path / str(seed): replace(experiment, seed=seed) for seed in (0, 1)}
    train_together(seeds, source)
    for path, alone in seeds.items():
        train(alone, tmp_path / "alone" / path.name, source)
        assert_alike(path, tmp_path / "alone" / path.name, [type(experiment.method)])
    assert read_metrics(tmp_path / "0") != read_metrics(tmp_path / "1")


def test_a_seed_that_cannot_go_on_leaves_the_others(tmp_path):
    experiment = load_config(CONFIG)
    (tmp_path / "0").mkdir()
    (tmp_path / "0" / "summary.json").write_text("{}")
    seeds = {tmp_path / str(seed): replace(experiment, seed=seed) for seed in range(3)}
    first, *others = train_together(seeds, read_source(experiment.data)).values()
    assert "not a run to resume" in str(first)
    assert [result.summary["seed"] for result in others] == [1, 2]
