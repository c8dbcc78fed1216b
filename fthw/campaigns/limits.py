"""The limits that a campaign must keep, in CI and in a report."""

import math
from dataclasses import dataclass
from numbers import Real

from ..core.errors import InputError
from ..design.judge import Judge
from .harm import worst_harm
from .results import CampaignResult


@dataclass(frozen=True)
class Limits:
    """`max_worst` is the share of any one class that a fault may fail."""

    max_failure_sum: float | None = None
    max_silent_sum: float | None = None
    max_worst: float | None = None

    def __post_init__(self) -> None:
        for name, limit in vars(self).items():
            most, due = (
                (1, "a share from 0 to 1") if name == "max_worst" else (math.inf, "0 or more")
            )
            if limit is not None and not (isinstance(limit, Real) and 0 <= float(limit) <= most):
                raise InputError(f"--{name.replace('_', '-')} must be {due}, not {limit}")

    def __bool__(self) -> bool:
        return any(limit is not None for limit in vars(self).values())

    def require_every_fault(self) -> None:
        """Refuse a sampled campaign if a limit cannot be judged on one."""
        for name in ("max_silent_sum", "max_worst"):
            if getattr(self, name) is not None:
                flag = name.replace("_", "-")
                raise InputError(f"--{flag} needs every fault, and --margin tries only some")

    def broken(self, result: CampaignResult, judge: Judge) -> list[str]:
        """Each in words. A sampled sum must keep its limit with its whole interval."""
        if result.sampling:
            self.require_every_fault()
        broken, highest = [], result.interval[1]
        if self.max_failure_sum is not None and highest > self.max_failure_sum:
            verb = "may be" if result.sampling else "is"
            broken.append(f"failure_sum {verb} {highest:.6g}, above {self.max_failure_sum:g}")
        if self.max_silent_sum is not None and result.silent_sum > self.max_silent_sum:
            broken.append(f"silent_sum is {result.silent_sum:.6g}, above {self.max_silent_sum:g}")
        if self.max_worst is not None and result.worst_share[result.worst] > self.max_worst:
            fault = result.faults[result.worst]
            broken.append(f"{fault} fails {worst_harm(result, judge)}, above {self.max_worst:g}")
        return broken
