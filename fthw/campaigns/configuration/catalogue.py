"""Every bit of a chip in one list: its name, its place, its class and what to simulate for it."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from ...core.arrays import Codes
from ...fpga.ice40_database import BITS, Tile, database, place_of
from ...logicsim.netlist import ONE, block_of
from ...logicsim.patches import LASTING, Mix, Patches
from .block_ram import ROW_BITS
from .chip import Chip
from .flips import Flip, FlipClass

UNCHANGED = -1
_MOST_ASSUMPTIONS = 4
_CORE = "link.datapath."


class Change(NamedTuple):
    """One machine's work. Many bits may come to the same."""

    nets: tuple[int, ...]
    mix: Mix
    other: int
    cycle: int = LASTING


class BitList:
    """`rows` describes each bit, and `tries` has its changes as places in `changes`.

    Bits that are simulated together lie together, and those with nothing to simulate come last.
    One-cycle faults strike at seeded moments in `cycles`.
    """

    def __init__(self, chip: Chip, cycles: range, upsets: int, seed: int) -> None:
        self._chip, self._cycles, self._random = chip, cycles, np.random.default_rng(seed)
        self._numbers: dict[Change, int] = {}
        self._tries: list[list[int]] = []
        self._in_core = np.strings.startswith(chip.scopes, _CORE)[chip.scope_of].tolist()
        live = self._configuration()
        parts = [live, *self._block_rams(), self._upsets(upsets), _idle(live["address"].to_numpy())]
        rows = pl.concat(parts, how="diagonal_relaxed")
        self.rows = self._described(rows)
        self.changes = list(self._numbers)
        self.tries = np.full((len(rows), _MOST_ASSUMPTIONS), UNCHANGED)
        self.tries[: len(self._tries)] = self._tries

    def patches(self, *changes: Codes) -> Patches:
        """A machine for each place in the arrays, with the change from each of them."""
        rows = [
            (machine, net, *self.changes[number][1:])
            for each in changes
            for machine, number in enumerate(each.tolist())
            for net in self.changes[number].nets
        ]
        return Patches(*np.array(rows, np.int64).T)

    def _add(self, *changes: Change | None) -> None:
        numbers = self._numbers
        tried = [numbers.setdefault(each, len(numbers)) if each else UNCHANGED for each in changes]
        self._tries.append((tried * _MOST_ASSUMPTIONS)[:_MOST_ASSUMPTIONS])

    def _configuration(self) -> pl.DataFrame:
        scope_of = self._chip.scope_of.tolist()

        def scope(flip: Flip) -> int:
            """A wire that several blocks read belongs to none of them."""
            scopes = {scope_of[net] for net in flip.nets}
            return scopes.pop() if len(scopes) == 1 else -1

        rows = []
        for flip in sorted(self._chip.flips, key=lambda flip: (scope(flip), flip.nets)):
            self._add(*(each and Change(flip.nets, *each) for each in flip.assumptions))
            core = any(self._in_core[net] for net in flip.nets)
            rows.append((flip.address, str(flip.kind), scope(flip), core))
        return pl.DataFrame(rows, ["address", "site", "scope", "core"], orient="row")

    def _block_rams(self) -> list[pl.DataFrame]:
        """A bit that the chip rewrites is upset once, and one that it only reads stays flipped."""
        frames = []
        for ram, bits, nets, scope in self._chip.stored_bits():
            moments = self._moments(len(bits)) if ram.writable else [LASTING] * len(bits)
            for net, cycle in zip(nets.tolist(), moments, strict=True):
                self._add(Change((net,), Mix.XOR, ONE, cycle))
            (x, y), site = ram.place, FlipClass.UPSET if ram.writable else FlipClass.STORED
            names = [
                f"ram.x{x}.y{y}.{bit // ROW_BITS}.b{bit % ROW_BITS}:flip"
                + f"@{cycle}" * ram.writable
                for bit, cycle in zip(bits.tolist(), moments, strict=True)
            ]
            core = self._chip.scopes[scope].startswith(_CORE)
            columns = {"memory": "block RAM", "site": str(site), "scope": scope, "core": core}
            if names:
                frames.append(pl.DataFrame({"fault": names, "x": x, "y": y} | columns))
        return frames

    def _upsets(self, count: int) -> pl.DataFrame:
        chip = self._chip
        drawn = np.sort(self._random.integers(len(chip.flip_flops), size=count))
        nets, moments = np.array(chip.flip_flops)[drawn], self._moments(count)
        for net, cycle in zip(nets.tolist(), moments, strict=True):
            self._add(Change((net,), Mix.XOR, ONE, cycle))
        names = [f"ff{at}:flip@{cycle}" for at, cycle in zip(drawn.tolist(), moments, strict=True)]
        columns = {"scope": chip.scope_of[nets], "core": np.array(self._in_core)[nets]}
        rows = pl.DataFrame({"fault": pl.Series(names, dtype=pl.String)} | columns)
        return rows.with_columns(memory=pl.lit("flip-flop"), site=pl.lit(str(FlipClass.UPSET)))

    def _moments(self, count: int) -> list[int]:
        return self._random.integers(self._cycles.start, self._cycles.stop, count).tolist()

    def _described(self, rows: pl.DataFrame) -> pl.DataFrame:
        scopes = self._chip.scopes
        named = len(scopes) > 1  # a build by version 0.1 kept no names
        instances = [
            *(re.sub(rf"^{_CORE}|^link\.(\w+).*", r"\1", s) or "link" for s in scopes),
            "shared",
        ]
        blocks = [*(block_name(scope) for scope in scopes), "shared"]

        def by_scope(names: list[str]) -> pl.Expr:
            names = names if named else ["unknown"] * len(names)
            return pl.lit(pl.Series(names, dtype=pl.Enum(sorted({*names})))).gather("scope")

        parts = ["link", "core"] if named else ["unknown"] * 2
        places = _places()[rows["address"].fill_null(0)]
        configured = pl.col("address").is_not_null()
        return rows.select(
            pl.coalesce("fault", places["fault"]),
            pl.col("site").cast(pl.Enum([*map(str, FlipClass)])),
            pl.col("memory").fill_null("configuration").cast(MEMORIES),
            pl.lit(pl.Series(parts, dtype=pl.Enum(sorted({*parts}))))
            .gather(pl.col("core").cast(pl.UInt8))
            .alias("part"),
            by_scope(blocks).alias("block"),
            by_scope(instances).alias("instance"),
            *(pl.when(configured).then(places[at]).otherwise(at).cast(pl.Int8) for at in "xy"),
            pl.col("address").cast(pl.Int32),
        )


MEMORIES = pl.Enum(["configuration", "block RAM", "flip-flop"])


def block_name(scope: str) -> str:
    return block_of(scope.removeprefix(_CORE)) if scope.startswith(_CORE) else "serial link"


def _idle(live: Codes) -> pl.DataFrame:
    """The bits that touch nothing live, and those of which nothing is known."""
    chip, known = database(), np.zeros(BITS + 1, np.bool_)
    known[chip.switches.bits] = known[[each.bit for each in chip.globals]] = True
    for x, y in np.argwhere(chip.tiles != Tile.NONE).tolist():
        known[[bit for bits in chip.functions(x, y).values() for bit in bits]] = True
    address = np.setdiff1d(np.arange(BITS), live, assume_unique=True)
    sites = pl.Series([str(FlipClass.UNDOCUMENTED), str(FlipClass.UNUSED)])
    return pl.DataFrame({"address": address, "site": sites.gather(known[address].astype(np.uint8))})


def _places() -> pl.DataFrame:
    """By address, a bit's name and tile. In a tile it is B, row and column, as IceStorm has it."""
    addresses, places = database().addresses, np.full((4, BITS), -1, np.int16)
    places[:, addresses[addresses >= 0]] = np.nonzero(addresses >= 0)
    rows = pl.DataFrame([*places, *place_of(np.arange(BITS))], [*"xyrcbRC"])
    name = pl.when(pl.col("x") < 0).then(pl.format("bank{}.{}.{}:flip", *"bRC"))
    name = name.otherwise(pl.format("x{}.y{}.B{}.{}:flip", *"xyrc"))
    return rows.select(name.alias("fault"), pl.col("x", "y").replace(-1, None))
