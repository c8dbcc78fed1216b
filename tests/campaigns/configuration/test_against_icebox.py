import shutil

import numpy as np
import polars as pl
import pytest

from fthw.campaigns.configuration.catalogue import UNCHANGED
from fthw.campaigns.running import open_injector
from fthw.fpga.ice40_bitstream import unpacked
from fthw.logicsim.bench import Ending
from fthw.logicsim.patches import NO_PATCHES
from fthw.logicsim.simulator import Simulator
from tests.campaigns.configuration.icebox import flipped, replies

# icebox_vlog ignores column buffers, so that class is missing.
DRAWS = {
    "table": 30,
    "mode": 16,
    "open": 20,
    "other source": 40,
    "idle pin": 10,
    "short": 14,
    "unused": 6,
}


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("icebox_vlog"), reason="needs Debian's fpga-icestorm")
def test_flips_do_what_icebox_and_icarus_say(small_chip, tmp_path):
    folder, x = small_chip
    injector = open_injector(folder, x, on="bitstream")
    bits = injector._bits
    traffic = injector._traffic(injector._requests(injector.judge.codes))
    simulator, text = (
        Simulator(injector.chip.compiled, traffic),
        unpacked((folder / "icebreaker.bin").read_bytes()),
    )

    def predicted(number):
        run = simulator.under(
            NO_PATCHES if number == UNCHANGED else bits.patches(np.array([number]))
        )
        return run.results[0, : run.delivered[0], :, 0].tobytes(), run.ending[0]

    clean, _ = predicted(UNCHANGED)
    assert replies(text, traffic, tmp_path) == clean

    rows = bits.rows.with_row_index().filter(
        pl.col("x").is_between(1, 24), pl.col("y").is_between(1, 30)
    )
    verdicts = []
    for site, count in DRAWS.items():
        for place, name in (
            rows.filter(site=site).sample(count, seed=0).select("index", "fault").rows()
        ):
            ways = [predicted(number) for number in {*bits.tries[place]}]
            heard = replies(flipped(text, name), traffic, tmp_path)
            if heard is None:
                verdict = "unknown" if len(ways) > 1 else "differs"
            else:
                # A stream that breaks the rules is not followed any further.
                same = any(
                    heard == said or (ending == Ending.BROKEN and heard.startswith(said))
                    for said, ending in ways
                )
                verdict = "differs" if not same else "harmless" if heard == clean else "harmful"
            if (verdict, site) == ("differs", "short"):
                verdict = "unknown"  # icebox_vlog lets a short act upstream too, through a buffer
            verdicts.append((verdict, site, name))

    counts = pl.Series([each[0] for each in verdicts]).value_counts().rows()
    print(counts)
    assert not [each for each in verdicts if each[0] == "differs"]
    assert (
        dict(counts)["harmful"] + dict(counts)["harmless"] >= 100 and dict(counts)["harmful"] >= 40
    )
