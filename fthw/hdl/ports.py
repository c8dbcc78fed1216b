"""The top module's ports, which every architecture shares."""

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..design.design import Design
from .injection import FaultSlots, Slot


def has_core(design: Design) -> bool:
    """Whether both streams have three copies, and so the Verilog a module `NAME_core`."""
    return design.protection.control and design.protection.activation


def is_stream(port: str) -> bool:
    return "_axis_" in port and port != "m_axis_tuser"


class Datapath(wiring.Component):
    """The ports that `Design.ports` lists."""

    s_axis_tdata: Signal
    s_axis_tvalid: Signal
    s_axis_tready: Signal
    s_axis_tlast: Signal
    m_axis_tdata: Signal
    m_axis_tvalid: Signal
    m_axis_tready: Signal
    m_axis_tlast: Signal
    m_axis_tuser: Signal
    error: Signal
    fault_write: Signal
    fault_slot: Signal
    fault_site: Signal
    fault_keep: Signal
    fault_toggle: Signal
    unload: Signal

    def __init__(self, design: Design, streams: int = 1) -> None:
        self.design, members = design, {}
        for name, port in design.ports.items():
            member = (In if port.is_input else Out)(port.bits)
            members[name] = member.array(streams) if streams > 1 and is_stream(name) else member
        super().__init__(members)

    def copies(self, port: str) -> list[Signal]:
        signals = getattr(self, port)
        return signals if isinstance(signals, list) else [signals]

    def add_fault_slots(self, m: Module) -> list[Slot]:
        if not self.design.fault_slots:
            return []
        m.submodules.faults = faults = FaultSlots(self.design)
        m.d.comb += [
            faults.write.eq(self.fault_write),
            faults.number.eq(self.fault_slot),
            faults.new.site.eq(self.fault_site),
            faults.new.keep.eq(self.fault_keep),
            faults.new.toggle.eq(self.fault_toggle),
        ]
        return faults.slots
