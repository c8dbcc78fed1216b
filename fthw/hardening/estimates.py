"""Estimates of what each protection would cost and leave, from one assessment of the plain design.

They only rank the plans. What `harden` reports of its choice is measured.
"""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..design.faults import FaultList
from ..design.hamming import StoredWord
from ..design.protection import Protection
from ..design.sites import BankKey, Role, SiteKind
from ..logicsim.netlist import FLIP_FLOP_AREA, Size
from ..targets.gate_synthesis import gate_netlist
from .assessment import Assessment, stored_bits

# Read off synthesized designs: gates per voted bit and per bit that a decoder covers, and the
# failure_sum of one voted bit of control. A voted bit of data fails like this many nets around it.
_VOTER_GATES, _DECODER_GATES, _CONTROL_VOTER_FAILURES, _VOTER_NETS = 7.5, 6.5, 2.0, 2.5
_MEMORIES = {SiteKind.WEIGHT: "weights", SiteKind.BIAS: "biases"}


class Candidate(NamedTuple):
    area: float
    failure_sum: float
    protection: Protection


def frontier(plans: Iterable[Candidate]) -> list[Candidate]:
    """The plans that no other beats on both counts, the smallest first."""
    kept: list[Candidate] = []
    for plan in sorted(plans, key=lambda plan: plan[:2]):
        if not kept or plan.failure_sum < kept[-1].failure_sum - 1e-9:
            kept.append(plan)
    return kept


class Estimator:
    def __init__(self, plain: Assessment) -> None:
        self._plain, self._design = plain, plain.design
        self._sizes = gate_netlist(plain.design).block_sizes
        blocks = plain.gates.table().select("block", harm=plain.gates.balanced_shares)
        self._failures = dict(blocks.group_by("block").sum().iter_rows())
        faults, shares = plain.stored.faults, plain.stored.balanced_shares
        assert isinstance(faults, FaultList)
        self._by_bit = {
            bank.label: np.bincount(faults.bit[places], shares[places])
            for bank, places in faults.by_bank()
        }

    def plans(self) -> list[Candidate]:
        """The best trade-offs among all mixtures of triplication and codes."""
        lanes, flags = self._design.schedule.lanes, (False, True)
        mixtures = [
            Protection(control=control, activation=activation, lanes=count, memories=memories)
            for control, activation, memories in itertools.product(flags, repeat=3)
            for count in ([lanes] if memories else range(lanes + 1))
        ]
        return frontier(
            plan for each in mixtures for plan in self._with_codes(self._triplicated(each))
        )

    def _triplicated(self, protection: Protection) -> Candidate:
        design = self._design
        blocks = [f"lane {number}" for number in range(protection.lanes)]
        blocks += ["control"] * protection.control + [
            "activation",
            "drain",
            "table",
        ] * protection.activation
        kinds = [SiteKind.INPUT, SiteKind.NEURON] * protection.activation
        if protection.memories:
            kinds += _MEMORIES
            blocks += [block for block in self._sizes if block.split()[0] in _MEMORIES.values()]

        area = sum(map(self._logic_area, blocks)) + sum(stored_bits(design, kind) for kind in kinds)
        removed = sum(self._failures.get(block, 0) for block in blocks)
        removed += sum(self._by_bit[b.label].sum() for b in design.sites.banks if b.kind in kinds)
        control_bits, data_bits = self._voted_bits(protection)
        added = control_bits * _CONTROL_VOTER_FAILURES + data_bits * _VOTER_NETS * self._per_net(
            "lane 0"
        )
        return Candidate(
            self._plain.area + 2 * area + _VOTER_GATES * (control_bits + data_bits),
            self._plain.failure_sum - removed + added,
            protection.fitted(design.network, design.schedule.lanes),
        )

    def _voted_bits(self, protection: Protection) -> tuple[int, int]:
        """About how many bits of control, and of data, pass from three copies to one."""
        design, sizes = self._design, self._design.network.sizes
        single_lanes, layers = protection.lanes < design.schedule.lanes, len(sizes) - 1
        addresses = design.address_bits
        control = 3 + (not protection.memories) * (addresses.index + 2 * addresses.turn)
        control += single_lanes * (2 + 3 * layers)
        control += (not protection.activation) * sum(2 * size.bit_length() + 1 for size in sizes)
        if protection.activation:
            data = design.network.output_word.bits + single_lanes * design.network.input_word.bits
        else:
            data = protection.lanes * design.acc_word.bits
        return control * protection.control, data

    def _with_codes(self, start: Candidate) -> list[Candidate]:
        plans = [start]
        for bank in self._design.sites.banks:
            if bank.kind in _MEMORIES and bank.layer is not None and not start.protection.memories:
                codes = list(self._codes(bank.layer, bank.kind, start.protection))
                name = _MEMORIES[bank.kind]
                plans = frontier(
                    Candidate(
                        plan.area + area,
                        plan.failure_sum + change,
                        _set(plan.protection, name, bank.layer, bits),
                    )
                    for plan in plans
                    for bits, area, change in codes
                )
        return plans

    def _codes(
        self, layer: int, kind: SiteKind, protection: Protection
    ) -> Iterator[tuple[int, float, float]]:
        """(protected bits, added area, change in failure_sum) for each code worth a thought."""
        codes, plain = self._design.parameters(BankKey(Role[kind.name], layer))
        by_bit, block = self._by_bit[f"L{layer}.{kind}"], f"{_MEMORIES[kind]} {layer}"
        lanes, width = self._design.schedule.lanes, plain.data.bits
        # A memory's output nets are taken to fail, bit for bit, in proportion to its words.
        shares = by_bit / by_bit.sum() if by_bit.any() else np.full(width, 1 / width)
        curable = by_bit + shares * self._failures.get(block, 0)
        yield 0, 0, 0
        for bits in sorted({min(most, width) for most in (1, 4, 11, 26, width)}):
            checks, decoder = StoredWord(plain.data, bits).check_bits, _DECODER_GATES * bits
            per_lane = decoder + FLIP_FLOP_AREA * checks
            area = (
                checks * codes.size
                + per_lane * (lanes + 2 * protection.lanes)
                + FLIP_FLOP_AREA * checks * lanes
            )
            # A decoder in a single lane fails too, more than the output nets that it replaces.
            exposed = (
                2
                * (shares[-bits:].sum() * self._failures.get(block, 0))
                * (1 - protection.lanes / lanes)
            )
            yield bits, area, exposed - curable[-bits:].sum()

    def _logic_area(self, block: str) -> int:
        return self._sizes.get(block, Size(0, 0, 0))._replace(stored_bits=0).area

    def _per_net(self, block: str) -> float:
        return self._failures[block] / (self._sizes[block].gates + self._sizes[block].flip_flops)


def _set(protection: Protection, name: str, layer: int, bits: int) -> Protection:
    each = getattr(protection, name)
    return replace(protection, **{name: (*each[:layer], bits, *each[layer + 1 :])})
