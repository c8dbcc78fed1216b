"""Finding the bitstream that `build` left in a folder."""

import hashlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..core.errors import InputError
from ..design.design import Design
from ..hdl.exporting import Source, builds, resolve
from ..hdl.frames import identity
from .boards import find_board


class NoBitstream(InputError):
    """There is none whose bits can be simulated."""


def ice40_build(folder: Source) -> dict[str, NDArray[np.uint8]]:
    """The bytes of the `bitstream` and of its `report`, if they are of the folder's own Verilog."""
    if isinstance(folder, Design):
        raise NoBitstream("a design has no bitstream; give the folder that `build` wrote")
    verilog, found = resolve(folder)[1] or "", builds(Path(folder))
    ours = [
        path for path, facts in found.items() if find_board(facts["board"]).flow.family == "ice40"
    ]
    if not ours:
        boards = " and ".join(facts["board"] for facts in found.values())
        cause = f"is built for the {boards}" if found else "has no bitstream"
        raise NoBitstream(
            f"{folder} {cause}, and only an iCE40's bits can be simulated; "
            f"run `fthw build {folder} -o {folder} --board icebreaker`"
        )
    facts = found[ours[0]]
    path = Path(folder, Path(facts["bitstream"]).name)
    if not path.is_file():
        raise InputError(f"{path} is missing; run `fthw build` again")
    content = path.read_bytes()
    digest = hashlib.sha256(content).hexdigest()
    if facts["identity"] != identity(verilog).hex() or facts.get("sha256", digest) != digest:
        raise InputError(f"{path} is not this folder's own; run `fthw build` again")
    files = {"bitstream": content, "report": ours[0].read_bytes()}
    return {name: np.frombuffer(each, np.uint8) for name, each in files.items()}
