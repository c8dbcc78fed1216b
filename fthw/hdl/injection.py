"""The fault port's slots, and the logic that applies them to words."""

from collections.abc import Sequence
from typing import Any, Protocol

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ..design.design import Design
from ..design.faults import Mask
from ..design.sites import BankKey
from .logic import any_of, named, without_reset

_MOST_IN_A_ROW = 2  # slots in a row take one LUT a bit each; a tree takes more, but is shallower


class Slot(Protocol):
    """One faulty word: where it is, in the fields of `Address`, and what happens to it."""

    site: Any
    keep: Signal
    toggle: Signal


def slot_signature(design: Design) -> wiring.Signature:
    site, bits = data.StructLayout(design.address_bits._asdict()), design.mask_bits
    return wiring.Signature({"site": Out(site), "keep": Out(bits), "toggle": Out(bits)})


def slots_member(design: Design) -> wiring.Member:
    """What a component that reads the slots has for them."""
    return In(slot_signature(design)).array(design.fault_slots)


class FaultSlots(wiring.Component):
    """Holds the faults that the fault port writes. They outlast a reset, as real ones do."""

    module_name = "fault_slots"
    write: Signal
    number: Signal
    new: Slot
    slots: list[Slot]

    def __init__(self, design: Design) -> None:
        new, slots = In(slot_signature(design)), slots_member(design).flip()
        number = In(design.ports["fault_slot"].bits)
        super().__init__({"write": In(1), "number": number, "new": new, "slots": slots})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        for number, slot in enumerate(self.slots):
            without_reset(slot.site, slot.keep, slot.toggle)
            with m.If(self.write & (self.number == number)):
                m.d.sync += [
                    slot.site.eq(self.new.site),
                    slot.keep.eq(self.new.keep),
                    slot.toggle.eq(self.new.toggle),
                ]
        return m


def hits(design: Design, slots: Sequence[Slot], key: BankKey | None = None, **fields: Any) -> Value:
    """A bit per slot: whether its site is in this bank and has these other fields."""
    if key is not None:
        if key not in design.sites.by_key:  # the biases of a layer that has none
            return Const(0, len(slots))
        fields["bank"] = design.sites.by_key[key].number
    return Cat(
        Cat(slot.site[name] == value for name, value in fields.items()).all() for slot in slots
    )


def inject(m: Module, word: Value, hit: Value, slots: Sequence[Slot], name: str) -> Value:
    """`word` as its readers see it. No two slots may address the same word."""
    bits, pairs = len(word), [(hit[at], slot) for at, slot in enumerate(slots)]
    if len(pairs) > _MOST_IN_A_ROW:
        cleared = any_of([Mux(here, ~slot.keep[:bits], 0) for here, slot in pairs])
        toggle = any_of([Mux(here, slot.toggle[:bits], 0) for here, slot in pairs])
        return named(m, Mask(~cleared, toggle)(word), f"{name}_faulted", word.shape())
    for at, (here, slot) in enumerate(pairs):
        faulty = Mask(slot.keep[:bits], slot.toggle[:bits])(word)
        word = named(m, Mux(here, faulty, word), f"{name}_faulted{at}", word.shape())
    return word
