"""The fault port's slots, and the logic that applies them to words."""

import copy
from collections.abc import Sequence
from typing import Any, Self

from amaranth import Cat, Module, Mux, Signal, Value

from ..design.faults import Mask
from .logic import any_of, named, register
from .ports import Datapath

Hits = Sequence[Value]  # per slot, whether it addresses the word at hand

_MOST_IN_A_ROW = 2  # slots in a row take one LUT a bit each; a tree takes more, but is shallower


class FaultSlots:
    """Adds the slots to `m`. With no slots it adds nothing, and `inject` is a wire."""

    def __init__(self, m: Module, top: Datapath) -> None:
        self._m = m
        self._addresses: list[dict[str, Signal]] = []
        self._masks: list[Mask] = []
        bits = top.design.address_bits._asdict()
        for slot in range(top.design.fault_slots):
            # Faults outlast a reset, as real ones do.
            address = {
                field: Signal(width, name=f"slot{slot}_{field}", reset_less=True)
                for field, width in bits.items()
            }
            keep = Signal.like(top.fault_keep, name=f"slot{slot}_keep", reset_less=True)
            toggle = Signal.like(top.fault_toggle, name=f"slot{slot}_toggle", reset_less=True)
            with m.If(top.fault_write & (top.fault_slot == slot)):
                m.d.sync += [
                    Cat(address.values()).eq(top.fault_site),
                    keep.eq(top.fault_keep),
                    toggle.eq(top.fault_toggle),
                ]
            self._addresses.append(address)
            self._masks.append(Mask(keep, toggle))

    def within(self, m: Module) -> Self:
        """The same slots, whose matching and injection logic goes into `m`."""
        slots = copy.copy(self)
        slots._m = m
        return slots

    def match(self, name: str, among: Hits | None = None, **fields: Any) -> Hits:
        """Which slots (of those hit in `among`) have these address fields, a cycle later."""
        hits = []
        for slot, address in enumerate(self._addresses):
            tests = [address[field] == value for field, value in fields.items()]
            earlier = [among[slot]] if among else []
            hits.append(register(self._m, Cat(*earlier, *tests).all(), f"{name}_hit{slot}"))
        return hits

    def inject(self, word: Value, hits: Hits, name: str) -> Value:
        """`word` as its readers see it. No two slots may address the same word."""
        if not hits:
            return word
        bits, slots = len(word), list(zip(hits, self._masks, strict=True))
        if len(slots) > _MOST_IN_A_ROW:
            cleared = any_of([Mux(hit, ~mask.keep[:bits], 0) for hit, mask in slots])
            toggle = any_of([Mux(hit, mask.toggle[:bits], 0) for hit, mask in slots])
            return named(self._m, Mask(~cleared, toggle)(word), f"{name}_faulted", word.shape())
        for slot, (hit, mask) in enumerate(slots):
            faulty = Mask(mask.keep[:bits], mask.toggle[:bits])(word)
            word = named(self._m, Mux(hit, faulty, word), f"{name}_faulted{slot}", word.shape())
        return word
