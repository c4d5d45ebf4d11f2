"""`jaxssl sweep`."""

import argparse
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from jaxssl.cli.options import by_flag, overridden, refuse_unknown
from jaxssl.cli.process import configure_process
from jaxssl.cli.runs import positive, user_path
from jaxssl.config.files import find_sweep, load_sweep, shipped_configs
from jaxssl.errors import UserError

_SLURM: dict[str, tuple[Callable[[str], int], str]] = {
    "minutes": (positive, "of a job, after which it saves and is requeued; default: 240"),
    "gpus": (int, "of each node; default: 1"),
    "nodes": (positive, "that share each run; default: 1"),
    "cpus": (positive, "of each process; default: 4"),
    "memory": (positive, "of each node, in GB; default: 16"),
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "jaxssl sweep",
        description="Run variants over seeds, and make their table. The same command finishes "
        "what is missing.",
        epilog="Any flag of `jaxssl train`, such as --steps 500, applies to every run.",
        allow_abbrev=False,
    )
    add, shipped = parser.add_argument, ", ".join(shipped_configs("sweeps"))
    add("file", metavar="FILE", help=f"a sweep file, a config, or one of: {shipped}")
    add("--workdir", type=user_path, metavar="DIR", help="default: runs/sweeps/<name>")
    add("--seeds", type=positive, metavar="N", help="how many, from --seed on")
    add("--config", metavar="NAME", help="another base config, for the file's build(config)")
    add("--variants", nargs="+", metavar="NAME", help="only these")
    add("--together", type=positive, metavar="N", help="seeds in one program; default: by device")
    add = parser.add_argument_group("on a cluster").add_argument
    add("--slurm", action="store_true", help="submit the runs as jobs; implied by the flags below")
    add("--slurm.partition", metavar="NAME")
    for name, (kind, text) in _SLURM.items():
        add(f"--slurm.{name}", type=kind, metavar="N", help=text)
    add("--slurm.option", action="append", metavar="KEY=VALUE", help="any other of sbatch")
    return parser


def main(argv: Sequence[str]) -> None:
    """Run a sweep, or finish it."""
    options, arguments = _parser().parse_known_args(argv)
    file, flags = find_sweep(options.file), by_flag(arguments)
    workdir = options.workdir or Path("runs", "sweeps", file.stem)
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Workers need the memory.
    configure_process()

    from jaxssl.config.stored import flattened, to_json
    from jaxssl.sweep import page, plan, runner, slurm, tables

    sweep = load_sweep(file, options.config)
    if unknown := set(options.variants or ()) - set(sweep.variants):
        names = ", ".join(sweep.variants)
        raise UserError(f"{file.stem} has no variant {min(unknown)}.\nChoose among: {names}.")
    variants = {name: sweep.variants[name] for name in options.variants or sweep.variants}
    sweep = replace(sweep, variants=variants, seeds=options.seeds or sweep.seeds)
    known = {v.experiment: flattened(to_json(v.experiment)) for v in variants.values()}
    own = [name.replace("_", "-") for name in vars(options)]
    refuse_unknown(file.stem, flags, [*own, *(name for names in known.values() for name in names)])

    @cache
    def with_flags(base: Any) -> Any:
        """A flag that only some variants have applies to those."""
        applying = [word for name in flags if name in known[base] for word in flags[name]]
        return overridden(base, applying, "jaxssl sweep")

    given = {k[6:]: v for k, v in vars(options).items() if k.startswith("slurm.") and v is not None}
    launch = runner.Launch(
        file=file,
        config=options.config,
        workdir=workdir,
        set_up=configure_process,
        say=partial(print, flush=True),
        cluster=slurm.Slurm(**given) if options.slurm or given else None,
        together=options.together,
    )
    runner.run_sweep(plan.expand(sweep, with_flags, flags), sweep.metrics, launch)
    results = page.write_results(workdir)
    print(f"\n{tables.markdown(tables.cells(results))}\nResults are in {workdir}.")
    if left := sum(len(scores.row.seeds) - len(scores.summaries) for scores in results.rows):
        causes = (f"  {', '.join(names)}: {why}\n" for why, names in results.failures().items())
        raise UserError(
            f"{left} of the runs did not finish.\n{''.join(causes)}The same command retries."
        )
