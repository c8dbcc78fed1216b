"""Deciding whether a circuit's one output can ever be high, with the ABC inside Yosys."""

from pathlib import Path

from ...core.errors import ToolError
from .circuits import Circuit, Yosys
from .replay import waveform

_TO_GATES = """\
flatten -noscopeinfo; opt_clean; opt_merge; aigmap; techmap; setundef -zero -undriven; aigmap
"""
# Yosys only calls ABC to map a circuit, so it is given a small one, which ABC puts aside meanwhile.
_GATE = "module gate(input a, b, output y); assign y = a & b; endmodule"
_CALL_ABC = """\
design -reset; read_verilog gate.v; techmap
abc -script +write_blif,gate.blif;source,check.abc;read_blif,gate.blif;strash;map"""
# Each pass gives up on a few pairs of signals, which the next finds easy.
_MERGE = "&scl; &scorr; &scorr; &scorr"
# Plain IC3 is quick where a few cycles tell. Beyond that, it must leave out the registers that do
# not matter, or it gets lost in the control's counters.
_ENGINES = ("pdr -F 4", "pdr -t")
_BROKEN, _PROVED = "snl_SAT", "snl_UNSAT"


class Checker:
    """Random simulation goes on for `cycles`."""

    def __init__(self, folder: Path, yosys: Yosys, cycles: int) -> None:
        self._folder, self._yosys, self._cycles, self._reading = folder, yosys, cycles, ""
        (folder / "gate.v").write_text(_GATE)

    def holds(self, harness: str, circuits: list[Circuit]) -> bool:
        """Whether the module `proof` never raises `broken`, from its initial values on.

        Induction first merges the signals that are always equal, as those of copies are. Random
        simulation then finds breaches that take many cycles, and IC3 decides what is left.
        """
        (self._folder / "proof.v").write_text(harness, "utf-8")
        self._reading = "".join(f"read_rtlil {each.name}.il\n" for each in circuits)
        self._reading += "read_verilog proof.v; hierarchy -check -top proof; proc\n"
        writing = f"{self._reading}{_TO_GATES}write_aiger -zinit proof.aig\n"
        merge = f"&read proof.aig; {_MERGE}; &put; addflop; write_aiger merged.aig"
        if self._abc(f"{merge}; sim3 -F {self._cycles} -W 4 -R 2", writing) == _BROKEN:
            return False
        if _is_always_low((self._folder / "merged.aig").read_bytes()):
            return True
        for engine in _ENGINES:
            if (verdict := self._abc(f"read_aiger merged.aig; {engine}")) in (_BROKEN, _PROVED):
                return verdict == _PROVED
        raise ToolError("yosys neither proved a rule nor broke it")

    def breach(self) -> bytes:
        """A waveform of the last rule that did not hold, with the ports and the registers."""
        self._yosys(
            f"{self._reading}expose proof/w:rst proof/w:*_axis_* %u proof/w:any* %d\n"
            f"{_TO_GATES}write_aiger -ascii -zinit -map shown.map shown.aag"
        )
        circuit, names, witness = (
            (self._folder / name).read_text("utf-8")
            for name in ("shown.aag", "shown.map", "breach.aiw")
        )
        _, *inputs = witness.partition("#")[0].splitlines()  # the first line has the registers
        return waveform(circuit, names, inputs)

    def _abc(self, commands: str, before: str = "") -> str:
        """The verdict comes in a file, since the pip build loses what ABC prints."""
        status = self._folder / "status.txt"
        status.write_text("")
        script = f"{commands}; write_status status.txt; write_cex -a breach.aiw\n"
        (self._folder / "check.abc").write_text(script)
        self._yosys(before + _CALL_ABC)
        return status.read_text().partition(" ")[0]


def _is_always_low(aiger: bytes) -> bool:
    """After the header comes a line for each register, then the output, where 0 is the constant."""
    header, *lines = aiger.split(b"\n")
    return lines[int(header.split()[3])] == b"0"
