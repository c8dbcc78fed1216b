"""What to change: it follows from where the harm lies, and from the protection already there."""

from collections import defaultdict
from typing import NamedTuple

from ..core.numbers import percent
from ..design.design import Design
from ..design.protection import Block
from ..design.trained_lanes import trained_lanes
from .entries import LEVELS, Entry
from .replays import Replays

_SHARED = {"control", "activation", "table", "input", "neuron"}  # what those two protections copy
_MOST = 0.9  # of the harm
_GATE_SAMPLES = 20
_CORRECT = "checksum control activation"


class Step(NamedTuple):
    text: str
    line: str


class Remedy(NamedTuple):
    """The `steps` are alternatives, the one to try first at their head."""

    finding: str
    steps: list[Step]


def remedy(replays: Replays) -> Remedy:
    """For the campaign nearest to the chip that breaks a limit, or else that finds any harm."""
    evidence = replays.evidence
    harmed = [entry for entry in evidence.entries if entry.result.failure_sum]
    if not harmed:
        return Remedy("No lasting fault that was tried fails a sample.", _look_further(replays))
    entry = max(harmed, key=lambda each: (bool(each.broken), LEVELS.index(each.level)))
    (harm, link), design = _harm_by_block(entry), evidence.design
    what, said = "unflagged harm" if entry.only_silent else "harm", []
    if link:
        said.append(
            f"On {entry.level}, {percent(link)} of the {what} is in the serial link, which "
            "you can replace with an interface of your own."
        )
    if not harm:
        return Remedy(" ".join(said), [])
    block = max(harm, key=harm.__getitem__)
    where = "In the core" if link else f"On {entry.level}"
    said.append(f"{where}, the largest part of the {what} is in “{block}”: {percent(harm[block])}.")
    if _is_tripled(design, *Block):
        said.append("The design is tripled already, so only a second chip could cover that.")
        return Remedy(" ".join(said), _scrub(replays, entry))
    return Remedy(" ".join(said), _protections(replays, entry, harm))


def _harm_by_block(entry: Entry) -> tuple[dict[str, float], float]:
    """Shares of the core's harm, and the link's share of all. The lanes count as one block."""
    by = ("part", "block") if entry.level == LEVELS[2] else ("site",)
    harm, link = defaultdict[str, float](float), 0.0
    for row in entry.result.summary(*by).to_dicts():
        if part := row["silent_sum" if entry.only_silent else "failure_sum"]:
            if row.get("part") == "link":
                link += part
            else:
                harm[row[by[-1]].rstrip(" 0123456789")] += part
    core = sum(harm.values())
    return {name: part / core for name, part in harm.items()}, link / (core + link)


def _is_tripled(design: Design, *blocks: Block) -> bool:
    return all(design.protection.copies(each, design.schedule.lanes - 1) == 3 for each in blocks)


def _protections(replays: Replays, entry: Entry, harm: dict[str, float]) -> list[Step]:
    design = replays.evidence.design
    words = str(design.protection).split() if design.protection else []
    checked = "checksum" in words or _is_tripled(design, Block.LANES)
    in_shared = sum(harm.get(name, 0) for name in _SHARED) > _MOST

    def step(text: str, protection: str) -> Step:
        folding = {"arch": "folded", "pipeline": None} if design.unrolled else {}
        text += " Only the folded datapath can be protected, so this folds it." * design.unrolled
        return Step(text, replays.export(protection=protection, **folding))

    if words and in_shared and not _is_tripled(design, Block.CONTROL, Block.ACTIVATION):
        text = "Triple the logic that all lanes share. It takes no more multipliers."
        steps = [step(text, " ".join(dict.fromkeys([*words, "control", "activation"])))]
    elif checked:
        steps = [
            step("Triple the whole design, so that any one faulty copy is outvoted.", "triple")
        ]
    else:
        text = "Correct faults: checksums repair a wrong lane or weight, and the logic that all "
        steps = [step(f"{text}lanes share is tripled. It takes two more multipliers.", _CORRECT)]
    if not checked and "detect" not in words:
        text = (
            "Flag wrong answers, if the system can do without them. It takes one more multiplier."
        )
        steps.insert(0 if entry.only_silent else len(steps), step(text, "detect"))
    if (
        trained_lanes(design.network)
        and not words
        and design.schedule.lanes >= 3
        and "lane" in harm
    ):
        text = "The network was trained to lose a lane, so voting on its outputs may be enough."
        steps.append(step(text, "outputs"))
    if not design.unrolled:
        text = "Have the protections measured, and the best for its cost chosen."
        board = "icebreaker" if entry.level == LEVELS[2] else None  # no other has that campaign
        steps.append(
            Step(text, replays.call("harden", board=board, output=replays.beside("hardened")))
        )
    return steps


def _scrub(replays: Replays, entry: Entry) -> list[Step]:
    rates = replays.evidence.rates
    if entry.level != LEVELS[2] or rates:
        return []
    text = "Reload the configuration often, so that upsets do not pile up. With your own upset "
    line = replays.call("reliability", upset_rate="RATE", scrub="60s")
    return [Step(f"{text}rate for RATE, this shows what that gains.", line)]


def _look_further(replays: Replays) -> list[Step]:
    evidence = replays.evidence
    if any(entry.level != LEVELS[0] for entry in evidence.entries):
        return []
    samples = {"samples": min(len(evidence.judge), _GATE_SAMPLES)} if replays.in_shell else {}
    output = replays.beside("gates.parquet")
    line = replays.call("faults", "campaign", on="gates", **samples, output=output)
    return [Step("Try the logic too, and add the results to this report.", line)]
