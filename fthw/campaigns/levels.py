"""Which injector serves which target, here and on a cluster's workers."""

import inspect
import json
from typing import Any

import numpy as np
import safetensors.numpy

from .. import __version__
from ..core.errors import InputError, ToolError
from ..core.modelfile import model_from_bytes
from ..design.design import Design
from ..design.judge import Judge
from .injector import Injector


def make_injector(on: str, design: Design, judge: Judge, **options: Any) -> Injector:
    """Each is imported only when it is needed, since numba is slow to load."""
    match on:
        case "emulator":
            from .words.on_emulator import EmulatedInjector as kind
        case "gates":
            from .gates.injector import GateInjector as kind
        case "bitstream":
            from .configuration.injector import BitInjector as kind
        case _:
            from .words.on_rtl import RtlInjector

            options.pop("seed", None)
            return RtlInjector(design, judge, on=on, **options)
    taken = inspect.signature(kind).parameters
    if unknown := options.keys() - {"seed", *taken}:
        raise InputError(f"a campaign on {on} takes no {', '.join(sorted(unknown))}")
    return kind(design, judge, **{name: options[name] for name in options if name in taken})


def unpack(packed: bytes) -> Injector:
    """The reverse of `Injector.pack`."""
    tensors = safetensors.numpy.load(packed)
    header = json.loads(tensors["header"].tobytes())
    if header["fthw"] != __version__:
        raise ToolError(f"a worker has fthw {__version__}, but the job is from {header['fthw']}")
    network: Any = model_from_bytes(tensors["model"].tobytes())
    codes = tensors["codes"].astype(np.int64)
    judge = Judge(network, codes, network.infer(codes), tensors.get("truth"), tensors["tolerance"])
    arrays = {name: tensors[f"argument.{name}"] for name in header["arrays"]}
    built: Any = (
        model_from_bytes(tensors["preloaded"].tobytes()) if "preloaded" in tensors else None
    )
    design = Design(network, preloaded=built, **header["design"])
    return make_injector(header["target"], design, judge, **header["arguments"], **arrays)
