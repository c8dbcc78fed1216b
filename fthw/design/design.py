"""A network with its hardware choices: the one source of fault sites and their addresses."""

import re
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Codes
from ..core.errors import InputError, require_choice, require_integer
from ..core.formats import Word
from ..core.headroom import with_headroom
from ..core.quantized import QuantizedNetwork
from .checksums import CheckLayer, total_word
from .faults import Faults, Masks, merge_faults
from .hamming import StoredWord
from .lanes import Lanes, Layer
from .protection import Block, Protection
from .schedule import Schedule
from .sites import Bank, BankKey, Role, Site, Sites
from .streams import Status, Stream
from .unrolling import default_stages

ARCHITECTURES = ("folded", "unrolled")
MAX_LANES = 1024
MAX_PIPELINE = 256
MAX_FAULT_SLOTS = 256
_AXI_LITE = (
    "awaddr awvalid awready wdata wstrb wvalid wready bresp bvalid bready "
    "araddr arvalid arready rdata rresp rvalid rready"
)


class Address(NamedTuple):
    """The fields of a site's address on the fault port, lowest first."""

    index: int = 0  # pyright: ignore[reportIncompatibleMethodOverride]
    lane: int = 0
    turn: int = 0
    bank: int = 0


class Port(NamedTuple):
    is_input: bool
    bits: int = 1


class SlotWrite(NamedTuple):
    """One write to the fault port. Site 0 clears the slot."""

    slot: int
    site: int = 0
    keep: int = 0
    toggle: int = 0


@dataclass(frozen=True)
class Design:
    """`fault_slots` words can be faulty at once in the RTL; with 0 there is no fault port.

    `lanes` and `protection` are for the folded datapath. `pipeline` is the unrolled one's number of
    register stages, by default enough for about two adders in each.

    A `loadable` design has a port for new weights. After a load, `network` is the new one, and
    `preloaded` the one that it was built with.
    """

    network: QuantizedNetwork
    _: KW_ONLY
    arch: str = "folded"
    lanes: int = 4
    pipeline: int | None = None
    fault_slots: int = 2
    protection: Protection = Protection()  # noqa: RUF009 (it is frozen); or its text form
    name: str = "fthw_top"
    loadable: bool = False
    preloaded: QuantizedNetwork | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.network, QuantizedNetwork):
            raise InputError(f"a design needs a quantized network, not {self.network!r}")
        require_choice("arch", self.arch, ARCHITECTURES)
        object.__setattr__(self, "lanes", require_integer("lanes", self.lanes, 1, MAX_LANES))
        slots = require_integer("fault_slots", self.fault_slots, 0, MAX_FAULT_SLOTS)
        object.__setattr__(self, "fault_slots", slots)
        if self.pipeline is not None:
            if not self.unrolled:
                raise InputError("only the unrolled datapath has a pipeline depth to set")
            stages = require_integer("pipeline", self.pipeline, 1, MAX_PIPELINE)
            object.__setattr__(self, "pipeline", stages)
        if self.loadable:
            if self.unrolled:
                raise InputError("only the folded datapath is loadable, not the unrolled one")
            object.__setattr__(self, "network", with_headroom(self.network))
        protection = Protection.parse(str(self.protection))
        if protection and self.unrolled:
            raise InputError("only the folded datapath can be protected, not the unrolled one")
        object.__setattr__(self, "protection", protection)  # the schedule reads it
        object.__setattr__(self, "protection", protection.fitted(self.network, self.schedule.lanes))
        self.lane_groups  # noqa: B018 (it refuses check lanes that would be too wide)
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", self.name):
            raise InputError(
                f"name must be a letter, then up to 63 letters, digits or _, not {self.name!r}"
            )
        if self.name in ("clk", "rst", *self.ports):
            raise InputError(f"the name {self.name!r} is one of the design's ports; choose another")

    @property
    def options(self) -> dict[str, Any]:
        """The keyword arguments that give this design again, in JSON's types."""
        options = {field.name: getattr(self, field.name) for field in fields(self)[1:-2]}
        loadable = {"loadable": True} if self.loadable else {}
        return options | {"protection": str(self.protection)} | loadable

    @cached_property
    def as_built(self) -> "Design":
        return replace(self, network=self.preloaded, preloaded=None) if self.preloaded else self

    @property
    def unrolled(self) -> bool:
        return self.arch == "unrolled"

    @cached_property
    def stages(self) -> int:
        """The unrolled datapath's register stages, after the one that takes the inputs."""
        return self.pipeline or default_stages(self.network)

    @cached_property
    def schedule(self) -> Schedule:
        """Lanes beyond the widest layer would never work, so they are not built."""
        checks, voted = self.protection.checks, self.protection.outputs
        wide = Schedule(self.network, self.lanes, checks, voted, bool(self.loadable))
        return replace(wide, lanes=min(self.lanes, max(map(wide.rows, self.network.layers))))

    @property
    def multipliers(self) -> int:
        protection = self.protection
        return (
            0 if self.unrolled else self.schedule.lanes + 2 * protection.lanes + protection.checks
        )

    @property
    def latency(self) -> int:
        """Cycles from the first beat in to the last beat out, when idle and with no stalls."""
        return self.stages + 1 if self.unrolled else self.schedule.latency

    @property
    def interval(self) -> int:
        """Cycles between inferences when neither stream stalls."""
        return 1 if self.unrolled else self.schedule.interval

    @property
    def timeout(self) -> int:
        """Cycles without a result after which the hardware is taken to have hung."""
        return 2 * self.latency + 100

    @property
    def input_stream(self) -> Stream:
        return self._stream(self.network.input_word, self.network.sizes[0])

    @property
    def output_stream(self) -> Stream:
        return self._stream(self.network.output_word, self.network.sizes[-1])

    def _stream(self, word: Word, values: int) -> Stream:
        return Stream(word, values, values if self.unrolled else 1)

    @cached_property
    def ports(self) -> dict[str, Port]:
        """The top module's ports besides `clk` and `rst`."""
        ports = {
            "s_axis_tdata": Port(True, self.input_stream.data_bits),
            "s_axis_tvalid": Port(True),
            "s_axis_tready": Port(False),
            "s_axis_tlast": Port(True),
            "m_axis_tdata": Port(False, self.output_stream.data_bits),
            "m_axis_tvalid": Port(False),
            "m_axis_tready": Port(True),
            "m_axis_tlast": Port(False),
        }
        if self.protection:
            ports |= {"m_axis_tuser": Port(False, len(Status)), "error": Port(False)}
        if self.fault_slots:
            ports |= {
                "fault_write": Port(True),
                "fault_slot": Port(True, max((self.fault_slots - 1).bit_length(), 1)),
                "fault_site": Port(True, sum(self.address_bits)),
                "fault_keep": Port(True, self.mask_bits),
                "fault_toggle": Port(True, self.mask_bits),
            }
        if self.loadable:
            widths = {"awaddr": self.port_address_bits, "araddr": self.port_address_bits}
            widths |= {"wdata": 32, "rdata": 32, "wstrb": 4, "bresp": 2, "rresp": 2}
            for name in _AXI_LITE.split():
                answers = name.startswith(("b", "r")) != name.endswith("ready")
                ports[f"s_axi_{name}"] = Port(not answers, widths.get(name, 1))
            ports["unload"] = Port(True)
        return ports

    @property
    def port_address_bits(self) -> int:
        """Of a byte on the weight port: two bits, a row, and a column of 32 bits of a memory."""
        widest: dict[BankKey, int] = {}
        for bank in self.sites.banks:
            if bank.role.block is Block.MEMORIES:
                key = bank.key._replace(layer=0, copy=0)
                widest[key] = max(widest.get(key, 0), self.lanes_of(key).count * bank.word.bits)
        columns = sum(-(-bits // 32) for bits in widest.values())
        columns *= self.protection.copies(Block.MEMORIES)
        return 2 + self.schedule.row_bits + columns.bit_length()

    def ports_in(self, verilog: str | None) -> dict[str, Port]:
        """The same for an export's own text, since those of format 1 have no `m_axis_tuser`."""
        lacking = verilog is not None and "m_axis_tuser" not in verilog
        return {k: port for k, port in self.ports.items() if not (lacking and k == "m_axis_tuser")}

    @cached_property
    def lane_groups(self) -> list[Lanes]:
        """The lanes, then any check lanes."""
        lanes, checks = (
            Lanes(False, self.schedule.lanes, self.network.layers),
            self.protection.checks,
        )
        if not checks:
            return [lanes]
        word = total_word(lanes.acc_word, lanes.count)
        layers = [
            CheckLayer.of(each, lanes.count, checks, word, roomy=self.loadable)
            for each in self.network.layers
        ]
        return [lanes, Lanes(True, checks, layers)]

    @property
    def acc_word(self) -> Word:
        return self.lane_groups[0].acc_word

    def lanes_of(self, key: BankKey) -> Lanes:
        return self.lane_groups[key.check]

    def layer_of(self, key: BankKey) -> Layer:
        assert key.layer is not None
        return self.lanes_of(key).layers[key.layer]

    def repeats(self, key: BankKey) -> int:
        """How many copies of a bank of weights or biases share one memory."""
        stored = key.role.block is Block.MEMORIES and key.layer is not None
        return self.schedule.repeats(self.network.layers[key.layer or 0]) if stored else 1

    def rows_of(self, key: BankKey) -> Codes:
        """For each neuron of a bank of weights or biases, its row in the schedule."""
        repeats = self.repeats(key)
        return np.arange(self.layer_of(key).neurons) * repeats + key.copy % repeats

    def rows_on(self, lane: int, key: BankKey) -> Codes:
        """The neurons of such a bank that run on one lane."""
        return np.flatnonzero(self.rows_of(key) % self.lanes_of(key).count == lane)

    def parameters(self, key: BankKey) -> tuple[Codes, StoredWord]:
        """A layer's weights or biases (zeros if it has none), and how memory holds them."""
        assert key.layer is not None and key.role.block is Block.MEMORIES
        layer, protection = self.layer_of(key), self.protection
        if key.role is Role.WEIGHT:
            codes, word, coded = layer.weights, layer.weight_word, protection.weights
        else:
            codes = np.zeros(layer.neurons, np.int64) if layer.bias is None else layer.bias
            word, coded = layer.bias_word or Word(True, 1), protection.biases
        assert isinstance(coded, tuple)
        return codes, StoredWord(word, 0 if key.check else coded[key.layer])

    @cached_property
    def sites(self) -> Sites:
        lanes, *checks = self.lane_groups
        inputs = Bank(BankKey(Role.INPUT), self.network.sizes[:1], self.network.input_word)
        banks = [inputs, *self._banks(lanes)]
        banks = [bank for bank in banks if not self.unrolled or bank.role.block is Block.ACTIVATION]
        banks += [extra for bank in banks for extra in self._further_copies(bank)]
        return Sites([*banks, *(bank for group in checks for bank in self._banks(group))])

    def _banks(self, lanes: Lanes) -> Iterator[Bank]:
        for at, layer in enumerate(lanes.layers):
            for role in (Role.WEIGHT, Role.BIAS)[: 1 if layer.bias is None else 2]:
                codes, stored = self.parameters(key := BankKey(role, at, 0, lanes.check))
                yield Bank(key, codes.shape, stored.word)
            if not isinstance(layer, CheckLayer):
                yield Bank(BankKey(Role.NEURON, at), (layer.neurons,), layer.output_word)
        for role, word in ((Role.PRODUCT, lanes.product_word), (Role.ACCUMULATOR, lanes.acc_word)):
            yield Bank(BankKey(role, None, 0, lanes.check), (lanes.count,), word)

    def _further_copies(self, bank: Bank) -> Iterator[Bank]:
        shape = (self.protection.lanes,) if bank.role.block is Block.LANES else bank.shape
        for copy in range(1, self.protection.copies(bank.role.block) * self.repeats(bank.key)):
            yield Bank(bank.key._replace(copy=copy), shape, bank.word)

    def outvoted(self, bank: Bank) -> int:
        """How many of a bank's sites, from the first on, cannot change an output by themselves."""
        block, protection = bank.role.block, self.protection
        checked = protection.checksum and block is not Block.ACTIVATION
        if checked or bank.key.check or bank.key.copy:
            return bank.size
        if block is Block.LANES:
            return protection.lanes
        return bank.size * (protection.copies(block) * self.repeats(bank.key) == 3)

    def masks(self, faults: Faults) -> Masks:
        """The faults, checked against this design and merged word by word."""
        return merge_faults(self.sites, faults)

    @cached_property
    def address_bits(self) -> Address:
        """The width of each field of an address."""
        corners = [Site(bank, tuple(n - 1 for n in bank.shape)) for bank in self.sites.banks]
        largest = map(max, zip(*map(self._fields, corners), strict=True))
        return Address(*(max(value.bit_length(), 1) for value in largest))

    @property
    def mask_bits(self) -> int:
        """The width of a slot's `keep` and `toggle`."""
        return max(bank.word.bits for bank in self.sites.banks)

    def _fields(self, site: Site) -> Address:
        bank, (first, *rest) = site.bank, site.index
        if bank.role.block is Block.ACTIVATION:
            return Address(index=first, bank=bank.number)
        repeats = self.repeats(bank.key)
        turn, lane = divmod(
            first * repeats + bank.key.copy % repeats, self.lanes_of(bank.key).count
        )
        return Address(rest[0] if rest else 0, lane, turn, bank.number)

    def address(self, site: Site) -> int:
        """The value of `fault_site` that selects a site."""
        address = 0
        for value, bits in reversed(list(zip(self._fields(site), self.address_bits, strict=True))):
            address = address << bits | value
        return address

    def slot_writes(self, masks: Masks) -> list[SlotWrite]:
        """A write for every slot, after which the RTL holds exactly these faults."""
        if len(masks) > self.fault_slots:
            raise InputError(
                f"the faults are on {len(masks)} word(s), but the RTL has {self.fault_slots} "
                f"fault slots; export it with {len(masks)} or more, or use the emulator"
            )
        writes = [SlotWrite(slot) for slot in range(self.fault_slots)]
        for slot, (site, (keep, toggle)) in enumerate(masks.items()):
            bits = site.bank.word.mask
            writes[slot] = SlotWrite(slot, self.address(site), keep & bits, toggle & bits)
        return writes
