"""The top module's ports, which every architecture shares."""

from amaranth import Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..design.design import Design


class Datapath(wiring.Component):
    """AXI4-Stream in and out, `error` if it is protected, and the fault port if it has slots."""

    s_axis_tdata: Signal
    s_axis_tvalid: Signal
    s_axis_tready: Signal
    s_axis_tlast: Signal
    m_axis_tdata: Signal
    m_axis_tvalid: Signal
    m_axis_tready: Signal
    m_axis_tlast: Signal
    error: Signal
    fault_write: Signal
    fault_slot: Signal
    fault_site: Signal
    fault_keep: Signal
    fault_toggle: Signal

    def __init__(self, design: Design) -> None:
        self.design = design
        self.kept: list[str] = []  # instances that synthesis must not merge with others
        super().__init__(members(design))


def members(design: Design) -> dict[str, wiring.Member]:
    ports = design.ports.items()
    return {name: (In if port.is_input else Out)(port.bits) for name, port in ports}
