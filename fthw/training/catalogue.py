"""Objectives by name, and the text that names them: `node-faults:rate=0.1+weight-decay`."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from ..core.errors import InputError, require_choice
from . import objectives as classic
from .certified import Certified
from .ftl import Ftl
from .lane_faults import LaneFaults
from .objective import Objective
from .redundancy import DeleteSplit, Replication

OBJECTIVES: dict[str, type[Objective]] = {
    cls.name: cls
    for cls in (
        *(classic.Plain, classic.WeightDecay, classic.WeightNoise, classic.Likelihood),
        *(classic.InputNoise, classic.Sensitivity, classic.NodeFaults, classic.MultiNode),
        *(classic.SingleNode, classic.Minimax, classic.Bounded, classic.EqualWeights),
        *(DeleteSplit, Replication, Ftl, Certified, LaneFaults),
    )
}
RECIPES = {"chiu": "node-faults+weight-decay+delete-split"}
_VARIANTS = {
    "mlp": {
        "weight-noise": ["weight-noise", "weight-noise:mode=additive"],
        "minimax": ["minimax", "minimax:over=sample"],
        "delete-split": ["chiu"],
        "ftl": ["ftl", "ftl:loss=hinge"],
    },
    "rbf": {},
}

Objectives = str | Objective | Sequence[str | Objective]


def every_objective(kind: str) -> list[str]:
    """The text of each distinct method for this kind of network."""
    twin = classic.MultiNode if kind == "mlp" else classic.NodeFaults
    names = [name for name, cls in OBJECTIVES.items() if kind in cls.kinds and cls is not twin]
    return [text for name in names for text in _VARIANTS[kind].get(name, [name])]


def parse_objectives(given: Objectives, kind: str) -> list[Objective]:
    """Text, objects or a list of both as objects that can train this kind of network together."""
    objectives = _flatten(given)
    names = [objective.name for objective in objectives]
    if not objectives or len(set(names)) < len(names):
        raise InputError(f"name each objective once, and at least one, not {'+'.join(names)!r}")
    for objective in objectives:
        if kind not in objective.kinds:
            usable = ", ".join(name for name, cls in OBJECTIVES.items() if kind in cls.kinds)
            raise InputError(f"{objective.name} cannot train an {kind} network; use {usable}")
    if kind == "mlp":
        rivals = [objective.name for objective in objectives if objective.overrides("error")]
    elif LaneFaults.name in names:  # the others would act on the centres, or need a closed form
        fitting = classic.Plain | classic.NodeFaults | Replication
        rivals = [each.name for each in objectives if not isinstance(each, fitting)]
    else:  # the likelihood is not quadratic, so other fault models do not fold into it
        rivals = [each.name for each in objectives if each.overrides("moments")]
        rivals = rivals if classic.Likelihood.name in rivals else []
    if len(rivals) > 1:
        raise InputError(f"{' and '.join(rivals)} each define the error, and cannot be combined")
    return objectives


def _flatten(given: Any) -> list[Objective]:
    if isinstance(given, Objective):
        return [given]
    if isinstance(given, list | tuple):
        return [objective for item in given for objective in _flatten(item)]
    if not isinstance(given, str):
        raise InputError(f"an objective must be a name or an instance of Objective, not {given!r}")
    parts = re.split(r"\+(?!\d)", given.replace(" ", ""))  # 1e+3 is a number
    if len(parts) > 1:
        return _flatten(parts)
    return _flatten(RECIPES[parts[0]]) if parts[0] in RECIPES else [_parse(parts[0])]


def _parse(text: str) -> Objective:
    name, _, listed = text.partition(":")
    if name in RECIPES:
        raise InputError(f"{name} is short for {RECIPES[name]}; write that out to give settings")
    require_choice("objective", name, [*OBJECTIVES, *RECIPES])
    known, settings = [setting.name for setting in fields(OBJECTIVES[name])], {}
    for item in filter(None, listed.split(",")):
        key, equals, value = item.partition("=")
        if not equals or (key := key.replace("-", "_")) not in known:
            takes = ", ".join(f"{setting}=..." for setting in known) or "no settings"
            raise InputError(f"{name} takes {takes}, not {item!r}")
        settings[key] = _value(value)
    return OBJECTIVES[name](**settings)


def _value(text: str) -> int | float | str:
    for convert in (int, float):
        with contextlib.suppress(ValueError):
            return convert(text)
    return text
