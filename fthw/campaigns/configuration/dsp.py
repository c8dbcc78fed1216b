"""A DSP: four 8 by 8 multipliers that make one of 16 by 16, then two accumulators of 16 bits."""

from collections.abc import Iterator, Mapping, Sequence

from ...fpga.ice40_database import database
from ...logicsim.builder import Bits
from ...logicsim.netlist import ONE, ZERO
from .fabric import Fabric
from .flips import Flip, FlipClass, unknown

_TILES = 4
_OPERAND_TILES = {"D": 0, "B": 1, "A": 2, "C": 3}


def is_used(fabric: Fabric, x: int, y: int) -> bool:
    return any(fabric.is_read(x, y + at // 8, f"mult:O_{at}") for at in range(32))


class Dsp:
    """`y` is the lowest of its tiles. Its resets are asynchronous, which no design here needs."""

    def __init__(self, fabric: Fabric, x: int, y: int, settings: Mapping[str, int]) -> None:
        self._fabric, self._gates, self._x, self._y = fabric, fabric.gates, x, y
        self._settings, gates = settings, fabric.gates
        clock = self._pin(2, "global:clk")
        gates.start_cell()
        self._enable = gates.both(clock, self._pin(2, "global:cen", ONE))
        self._resets = resets = [self._pin(tile, "global:s_r") for tile in range(_TILES)]

        a, b, c, d = (self._operand(name, resets[name in "AC"]) for name in "ABCD")
        high, low, product = self._products(a, b)
        sources, carries = [b, low, product[:16], [ZERO] * 16], [ZERO, self._pin(0, "4:in_0")]
        bottom, carries, sign = self._accumulator("BOT", 0, d, sources, carries)
        top, *_ = self._accumulator("TOP", 3, c, [a, high, product[16:], [sign] * 16], carries)
        self._outputs = [
            fabric.output(x, y + at // 8, f"mult:O_{at}", gates.wire(bit))
            for at, bit in enumerate([*bottom, *top])
        ]
        for pin in (clock, *resets):
            fabric.timed[pin] += self._outputs

    def _pin(self, tile: int, name: str, idle: int = ZERO) -> int:
        return self._fabric.pin(self._x, self._y + tile, f"lutff_{name}", idle)

    def _setting(self, name: str) -> int:
        if name not in self._settings:
            return self._setting(f"{name}_0") + 2 * self._setting(f"{name}_1")
        return int(self._fabric.bits[self._settings[name]])

    def _held(self, setting: str, value: Bits, reset: int, hold: int = ZERO) -> Bits:
        if not self._setting(setting):
            return value
        return self._gates.register(value, self._gates.mux(hold, self._enable, ZERO), reset)

    def _operand(self, name: str, reset: int) -> Bits:
        self._gates.start_cell()
        tile = _OPERAND_TILES[name]
        pins = [self._pin(tile, f"{at % 8}:in_{(3, 1)[at // 8]}") for at in range(16)]
        return self._held(f"{name}_REG", pins, reset, self._pin(tile, "0:in_0"))

    def _products(self, a: Bits, b: Bits) -> tuple[Bits, Bits, Bits]:
        """Those of the high bytes, of the low bytes, and of the whole operands."""
        gates, (bottom, top, *_) = self._gates, self._resets
        a_signed, b_signed, bytewise = (
            bool(self._setting(name)) for name in ("A_SIGNED", "B_SIGNED", "MODE_8x8")
        )

        def product(setting: str, reset: int, *operands: tuple[Bits, bool]) -> Bits:
            gates.start_cell()
            (x, x_signed), (y, y_signed) = operands
            return self._held(setting, gates.multiply(x, y, x_signed, y_signed), reset)

        high = product("TOP_8x8_MULT_REG", top, (a[8:], a_signed), (b[8:], b_signed))
        lows = (a[:8], a_signed and bytewise), (b[:8], b_signed and bytewise)
        low = product("BOT_8x8_MULT_REG", bottom, *lows)
        middles = [
            (product("PIPELINE_16x16_MULT_REG1", reset, (x[8:], signed), (y[:8], False)), signed)
            for x, y, signed, reset in ((a, b, a_signed, bottom), (b, a, b_signed, top))
        ]
        gates.start_cell()
        total = [*low, *high]
        for middle, signed in middles:
            total[8:] = gates.add(total[8:], [*middle, *[middle[-1] if signed else ZERO] * 8])[:-1]
        return high, low, self._held("PIPELINE_16x16_MULT_REG2", total, bottom)

    def _accumulator(
        self, half: str, tile: int, loaded: Bits, sources: Sequence[Bits], carries: Bits
    ) -> tuple[Bits, Bits, int]:
        """One half's outputs, with the carries and the sign that it hands up."""
        gates = self._gates
        gates.start_cell()
        hold, load, subtract = (self._pin(tile, f"{cell}:in_0") for cell in (1, 2, 3))
        held = [gates.flip_flop() for _ in loaded]
        upper = loaded if self._setting(f"{half}ADDSUB_UPPERINPUT") else held
        lower = sources[self._setting(f"{half}ADDSUB_LOWERINPUT")]
        carry = (ZERO, ONE, *carries)[self._setting(f"{half}ADDSUB_CARRYSELECT")]
        *total, carry = gates.add([gates.xor(bit, subtract) for bit in upper], lower, carry)
        total = gates.choose(load, [gates.xor(bit, subtract) for bit in total], loaded)
        enable = gates.mux(hold, self._enable, ZERO)
        gates.hold(held, total, enable, self._resets[2 + bool(tile)])
        outputs = (total, held, *sources[1:3])[self._setting(f"{half}OUTPUT_SELECT")]
        return outputs, (carry, gates.xor(carry, subtract)), lower[-1]

    def flips(self, live: Sequence[bool]) -> Iterator[Flip]:
        """Its outputs also pass through the logic cells of its tiles."""
        addresses = set(self._settings.values())
        for tile in range(_TILES):
            for name, bits in database().functions(self._x, self._y + tile).items():
                addresses |= {*bits} if name.startswith(("LC_", "Cascade")) else set()
        return (unknown(address, FlipClass.SETTING, self._outputs) for address in sorted(addresses))
