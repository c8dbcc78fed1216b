"""Single-fault campaigns: what each fault does on each sample."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from ..core.errors import InputError, require_integer
from ..core.files import PathLike
from ..core.progress import log
from ..design.judge import Judge
from ..hdl.exporting import Source, as_design, resolve
from ..targets.registry import target_class
from .chunks import Runner
from .injector import Injector
from .levels import make_injector
from .results import CampaignResult

REPLAY_SECONDS = 3.0
BITSTREAM_SAMPLES = 16  # by default: each takes thousands of cycles on the serial line


def campaign(
    design: Source,
    x: Any,
    y: Any = None,
    *,
    sites: Iterable[str] | None = None,
    kinds: Iterable[str] | None = None,
    tolerance: Any = None,
    task: str | None = None,
    on: str = "emulator",
    margin: float | None = None,
    seed: int = 0,
    replay: bool | float = False,
    workers: int | None = None,
    scheduler: str | None = None,
    checkpoints: PathLike | None = None,
    output: PathLike | None = None,
    **options: Any,
) -> CampaignResult:
    """What each single-bit fault does on each sample: by default sa0 and sa1, on every site.

    `margin` tries only enough faults to know `failure_sum` to that share of itself. `replay`
    checks the result against RTL, for a few seconds or as many as given. `workers` defaults to
    every core; `scheduler` is the address of a Dask cluster to use instead. With a folder for
    `checkpoints`, the same call resumes a run that was cut short. `output` is a file for the
    result: it is checked before the work, and written before the checkpoint goes.
    """
    plan = Execution(margin, seed, replay, workers, scheduler, checkpoints, output)
    options |= {"sites": sites, "kinds": kinds, "tolerance": tolerance, "task": task}
    return plan.run(open_injector(design, x, y, on=on, seed=seed, replay=replay, **options))


def open_injector(
    design: Source,
    x: Any,
    y: Any = None,
    *,
    tolerance: Any = None,
    task: str | None = None,
    on: str = "emulator",
    seed: int = 0,
    replay: bool | float = False,
    weights: PathLike | None = None,
    **options: Any,
) -> Injector:
    """The faults and samples of a campaign. Options that are None are left out."""
    if on == "bitstream":
        from ..fpga.built import ice40_build

        if weights is not None:
            raise InputError("a bitstream holds the weights that it was built with; drop weights")
        options |= ice40_build(design)
    elif not (target_class(on).reads_verilog or replay):
        as_design(design)
    design, options["verilog"] = resolve(design, weights)
    judge = Judge.of(design.network, x, y, tolerance, task)
    if judge.network is not design.network:  # its task was settled just now
        design = replace(design, network=judge.network)
    given = {name: value for name, value in options.items() if value is not None}
    return make_injector(on, design, judge, seed=seed, **given)


@dataclass(frozen=True)
class Execution:
    """How to run any injector: see `campaign`. Making a plan checks it."""

    margin: float | None = None
    seed: int = 0
    replay: bool | float = False
    workers: int | None = None
    scheduler: str | None = None
    checkpoints: PathLike | None = None
    output: PathLike | None = None

    def __post_init__(self) -> None:
        margin, replay = self.margin, self.replay
        if margin is not None and not (isinstance(margin, Real) and 0 < float(margin) < 1):
            raise InputError(f"margin must be between 0 and 1, such as 0.05, not {margin!r}")
        if not (isinstance(replay, Real) and float(replay) >= 0):
            raise InputError(f"replay must be true, false or a number of seconds, not {replay!r}")
        require_integer("seed", self.seed, 0)
        if self.workers is not None:
            require_integer("workers", self.workers, 1)
            if self.scheduler is not None:
                raise InputError("give workers or a scheduler, not both: a cluster has its own")
        if self.output is not None:
            from .result_files import require_writable

            require_writable(self.output)

    def run(self, injector: Injector) -> CampaignResult:
        with (
            closing(injector),
            Runner(
                injector,
                workers=self.workers,
                scheduler=self.scheduler,
                checkpoints=self.checkpoints,
            ) as runner,
        ):
            if self.replay:
                injector.prepare_to_confirm()
            result = self._count(injector, runner)
            if self.replay:
                seconds = REPLAY_SECONDS if self.replay is True else float(self.replay)
                result = replace(result, confirmation=injector.confirm(result, seconds, self.seed))
            if self.output is not None:
                result.save(self.output)
        if result.confirmation and not result.confirmation.passed:
            log.warning("The RTL disagrees with the emulator.")
        return result

    def _count(self, injector: Injector, runner: Runner) -> CampaignResult:
        judge, faults, transient = injector.judge, injector.faults, injector.transient
        if self.margin is None:
            counts, sampling = runner.count(), None
        else:
            from .sampling import sample

            margin, seed = float(self.margin), int(self.seed)
            strata = injector.strata()
            counts, sampling = sample(strata, runner.count, len(judge), margin, seed, transient)
            faults = faults[sampling.places]
            transient = None if transient is None else transient[sampling.places]
        changed, failed, gain, witness, failed_by_class = counts.tally
        further = dict(zip(injector.mishaps + injector.signals, counts.mishaps, strict=True))
        clean_score = judge.clean_score
        return CampaignResult(
            faults=faults,
            changed=changed,
            failed=failed,
            score=gain / len(judge) + clean_score,
            witness=witness,
            failed_by_class=failed_by_class,
            class_sizes=np.bincount(judge.classes, minlength=judge.class_count),
            transient=transient,
            clean_score=clean_score,
            metric=judge.network.schema.metric,
            target=injector.target,
            leaves_out=injector.leaves_out,
            catalogue=injector,
            mishaps={name: further[name] for name in injector.mishaps},
            signals={name: further[name] for name in injector.signals},
            sampling=sampling,
        )
