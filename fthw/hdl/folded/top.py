"""Joins the folded datapath's blocks, each in one copy or three."""

from amaranth import Const, Module, Value

from ...design.sites import SiteKind
from ..injection import FaultSlots
from ..ports import Datapath
from ..redundancy import Blocks, Outputs
from .activations import Activations
from .control import Control
from .lane import Lane
from .memories import build_memory

_MEMORIES = {SiteKind.WEIGHT: "weights", SiteKind.BIAS: "biases"}


class Folded(Datapath):
    def elaborate(self, platform: object) -> Module:
        m, design = Module(), self.design
        copies = design.protection.copies
        blocks, faults = Blocks(m, self), FaultSlots(m, self)

        controls = [
            Control(block, self) for _, block in blocks.copies("control", copies("control"))
        ]
        control = Outputs(blocks, "control", [each.outputs for each in controls])
        single = control.reader(0, of=1)

        count = copies("activation")
        activations = [
            Activations(block, self, copy, control.reader(copy, count), faults)
            for copy, block in blocks.copies("activation", count)
        ]
        values = Outputs(blocks, "activation", [each.outputs for each in activations])

        lanes = self._lanes(blocks, control, values, faults)
        for copy, each in enumerate(activations):
            each.take(
                [
                    lane.read(
                        "acc", copy, count, lambda at=at: single("capture") & single("working")[at]
                    )
                    for at, lane in enumerate(lanes)
                ]
            )

        for name in ("s_axis_tready", "m_axis_tvalid", "m_axis_tlast"):
            m.d.comb += getattr(self, name).eq(single(name))
        data = values.read("m_axis_tdata", 0, 1, lambda: single("m_axis_tvalid"))
        m.d.comb += self.m_axis_tdata.eq(data)
        if design.protection:
            blocks.raise_error()
        return m

    def _lanes(
        self, blocks: Blocks, control: Outputs, values: Outputs, faults: FaultSlots
    ) -> list[Outputs]:
        design, layers = self.design, range(len(self.design.network.layers))
        memories = {
            kind: [self._memory(blocks, control, at, kind) for at in layers] for kind in _MEMORIES
        }
        lanes = []
        for number in range(design.schedule.lanes):
            count, outputs = design.protection.copies("lanes", number), []
            for copy, block in blocks.copies(f"lane{number}", count):
                lane = Lane(
                    block,
                    design,
                    number,
                    copy,
                    control=control.reader(copy, count),
                    faults=faults,
                    x=values.read("x", copy, count, lambda: ~control.read("load3", 0, 1)),
                    rows={
                        kind: [row[copy % len(row)] for row in rows]
                        for kind, rows in memories.items()
                    },
                )
                outputs.append({"acc": lane.acc})
                if lane.alarm is not None:
                    blocks.alarm(lane.alarm)
            lanes.append(Outputs(blocks, f"lane{number}", outputs))
        return lanes

    def _memory(self, blocks: Blocks, control: Outputs, layer: int, kind: SiteKind) -> list[Value]:
        """The row that each copy of a memory gives."""
        design = self.design
        if design.sites.bank(f"L{layer}.{kind}") is None:
            return [Const(0, design.schedule.lanes)]
        count = design.protection.copies("memories")
        # Seen as constants, sound check bits would let synthesis remove the decoder.
        coded = bool(design.parameters(layer, kind)[1].protected)
        return [
            build_memory(block, design, layer, kind, control.reader(copy, count))
            for copy, block in blocks.copies(f"{_MEMORIES[kind]}{layer}", count, keep=coded)
        ]
