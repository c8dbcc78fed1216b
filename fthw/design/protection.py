"""What in a folded design is protected against faults, and how."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from enum import Enum, auto
from typing import Any, Self, assert_never

import numpy as np

from ..core.errors import InputError, require_choice, require_integer
from ..core.formats import Word
from ..core.quantized import QuantizedNetwork

_SHORTHANDS = {
    "none": "",
    "all": "weights biases lanes control activation",
    "triple": "lanes control activation memories",
}


class Block(Enum):
    """The parts of the folded datapath that can have copies."""

    CONTROL = auto()
    ACTIVATION = auto()
    MEMORIES = auto()
    LANES = auto()


@dataclass(frozen=True, kw_only=True)
class Protection:
    """`weights` and `biases` are how many top bits of each word a Hamming code protects: True for
    all, one number, or one per layer. The rest is triplicated, with voters: the first `lanes`
    lanes (True for all); `control`; `activation`, which is the activation functions with the
    storage of inputs, neurons and outputs; and the `memories` of weights and biases.

    `detect` flags any single fault, with a check lane and a second copy of what is not
    triplicated. `checksum` has two check lanes, which correct any one lane. `outputs` works out the
    last layer three times, on different lanes, and votes.
    """

    detect: bool = False
    checksum: bool = False
    outputs: bool = False
    weights: bool | int | Sequence[int] = 0
    biases: bool | int | Sequence[int] = 0
    lanes: bool | int = 0
    control: bool = False
    activation: bool = False
    memories: bool = False

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read words such as `control lanes=2 weights=4,8`, or `all`, `triple` or `none`."""
        options: dict[str, Any] = {}
        for part in " ".join(_SHORTHANDS.get(word, word) for word in text.split()).split():
            name, _, numbers = part.partition("=")
            require_choice(
                "protection", name, [*(field.name for field in fields(cls)), *_SHORTHANDS]
            )
            per_layer = r"(\d{1,9}|all)(,(\d{1,9}|all))*|"
            rule = {"weights": per_layer, "biases": per_layer, "lanes": r"\d{0,9}"}
            if name in _SHORTHANDS or not re.fullmatch(rule.get(name, ""), numbers, re.ASCII):
                raise InputError(f"cannot read the protection {part!r}; write it like weights=4,8")
            values = [int(each) if each.isdigit() else True for each in numbers.split(",")]
            options[name] = tuple(values) if len(values) > 1 else values[0]
        return cls(**options)

    def fitted(self, network: QuantizedNetwork, lanes: int) -> Self:
        """The same protection with every number spelled out for this network."""
        count = (
            lanes
            if self.lanes is True
            else require_integer("protected lanes", self.lanes or 0, 0, lanes)
        )
        if self.memories and count < lanes:
            raise InputError("triplicated memories feed triplicated lanes; protect every lane too")
        rivals = {"detect or checksum": self.checks, "outputs": self.outputs, "lanes": count}
        if len(chosen := [name for name, given in rivals.items() if given]) > 1:
            raise InputError(f"{' and '.join(chosen)} each protect the lanes; choose one")
        if lanes < self.least_lanes:
            raise InputError(f"the protection outputs needs 3 lanes or more, not {lanes}")
        return replace(
            self,
            weights=_top_bits(
                "weights", self.weights, [each.weight_word for each in network.layers]
            ),
            biases=_top_bits("biases", self.biases, [each.bias_word for each in network.layers]),
            lanes=count,
        )

    @property
    def least_lanes(self) -> int:
        return 3 if self.outputs else 1

    @property
    def coded(self) -> bool:
        """Whether any stored word has check bits."""
        return bool(np.any(self.weights) or np.any(self.biases))

    @property
    def checks(self) -> int:
        """The number of check lanes."""
        return 2 if self.checksum else int(self.detect)

    def copies(self, block: Block, lane: int = 0) -> int:
        match block:
            case Block.CONTROL:
                return 3 if self.control else 1 + self.detect
            case Block.ACTIVATION:
                return 3 if self.activation else 1 + self.detect
            case Block.MEMORIES:
                return 3 if self.memories else 1
            case Block.LANES:
                return 3 if lane < self.lanes else 1
            case _:
                assert_never(block)

    def __bool__(self) -> bool:
        return str(self) != "none"

    def __str__(self) -> str:
        words = []
        for field in fields(self):
            value = getattr(self, field.name)
            numbers = value if isinstance(value, Sequence) else [value]
            listed = ",".join("all" if each is True else str(each or 0) for each in numbers)
            if any(numbers):
                words.append(field.name if listed == "all" else f"{field.name}={listed}")
        return " ".join(words) or "none"


def _top_bits(name: str, asked: Any, words: list[Word | None]) -> tuple[int, ...]:
    each = asked if isinstance(asked, Sequence) else [asked] * len(words)
    if len(each) != len(words):
        raise InputError(f"protected {name} need one number, or {len(words)}: one per layer")
    widths = [word.bits if word else 0 for word in words]
    return tuple(
        width
        if bits is True
        else min(require_integer(f"protected bits of {name}", bits or 0, 0), width)
        for bits, width in zip(each, widths, strict=True)
    )
