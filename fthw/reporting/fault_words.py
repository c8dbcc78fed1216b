"""A fault in plain words, for a reader who has not learnt its name."""

from typing import Any

from ..campaigns.configuration.flips import FlipClass
from ..campaigns.results import CampaignResult
from ..design.design import Design
from ..design.faults import Fault
from ..design.sites import BankKey, Role, Site

_KINDS = {"sa0": "stuck at 0", "sa1": "stuck at 1", "flip": "inverted"}
_ON_GATES = _KINDS | {"flip": "inverted for one cycle"}
_WORDS = {
    Role.INPUT: "input {0}",
    Role.WEIGHT: "the weight of neuron {0} for its input {1}",
    Role.BIAS: "the bias of neuron {0}",
    Role.NEURON: "the output of neuron {0}",
    Role.PRODUCT: "the product register of lane {0}",
    Role.ACCUMULATOR: "the accumulator of lane {0}",
}
_DRIVERS = {"memory": "a memory's output", "flip-flop": "a flip-flop"}
BLOCKS = {
    "control": "the sequencer, with its counters",
    "drain": "the shift register that takes the lanes' sums",
    "activation": "the activation functions, with the storage of inputs and neurons",
    "table": "an activation function's look-up table",
    "voter": "the majority gates after three copies",
    "alarm": "the logic that raises the flags",
    "port": "the input ports",
    "shared": "the wires that several blocks read",
}
FLIPS = {
    FlipClass.UNUSED: "touches nothing in use",
    FlipClass.UNDOCUMENTED: "has no known function",
    FlipClass.TABLE: "changes a look-up table of the logic",
    FlipClass.MODE: "changes the mode of a register or a carry",
    FlipClass.OPEN: "disconnects a wire",
    FlipClass.OTHER_SOURCE: "connects a wire to another source",
    FlipClass.SHORT: "gives a wire a second driver",
    FlipClass.IDLE_PIN: "drives a pin that was open",
    FlipClass.COLUMN_BUFFER: "cuts a clock or another global net off from some tiles",
    FlipClass.SETTING: "changes how a memory, multiplier, pad or PLL is set up",
    FlipClass.TIMING: "touches a clock or a reset, or closes a loop",
    FlipClass.STORED: "changes a stored word for good",
    FlipClass.UPSET: "changes a value until it is next written",
}


def fault_model(result: CampaignResult) -> str:
    """What one of a campaign's faults is."""
    if result.target == "bitstream":
        classes = result.summary("site")["site"].to_list()
        only = "" if FlipClass.UNUSED in classes else f", of the classes {', '.join(classes)} only"
        return f"one flipped bit of the chip's configuration or its stored data{only}"
    thing, words = ("signal", _ON_GATES) if result.target == "gates" else ("bit", _KINDS)
    kinds = set(result.summary("kind")["kind"])
    return f"one {thing} {' or '.join(text for kind, text in words.items() if kind in kinds)}"


def in_words(design: Design, row: dict[str, Any]) -> str:
    """For a row of any campaign's table."""
    if "bank" in row:
        site, bit = design.sites.find(Fault.parse(row["fault"]).site), row["bit"]
        top = ", the top one," * (bit == site.bank.word.bits - 1)
        return f"bit {bit}{top} of {_word(site)} is {_KINDS[row['kind']]}"
    if "driver" in row:
        driver = _DRIVERS.get(row["driver"], f"one {row['driver'].upper()} gate")
        net = f"{driver} in the block “{row['block']}”"
        net = f"the input {row['fault'].partition(':')[0]}" if row["driver"] == "input" else net
        return f"{net} is {_ON_GATES[row['kind']]}"
    tile = "" if row["x"] is None else f" at x {row['x']}, y {row['y']}"
    block = f"in the {row['part']}'s block “{row['block']}”, " * (row["block"] is not None)
    return f"{block}the flip of a {row['memory']} bit{tile} {FLIPS[row['site']]}"


def _word(site: Site) -> str:
    bank = site.bank
    if bank.role not in _WORDS or bank.key != BankKey(bank.role, bank.layer, bank.key.copy):
        return f"the word {site}"
    text = _WORDS[bank.role].format(*site.index)
    text += "" if bank.layer is None else f" in layer {bank.layer}"
    return text + f" (copy {bank.key.copy})" * bool(bank.key.copy)
