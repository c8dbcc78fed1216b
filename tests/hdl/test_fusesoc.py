import os
import re
import subprocess
import sys

import pytest

import fthw
from tests.networks import random_network


def fusesoc(target, folder, name):
    homes = {f"XDG_{kind}_HOME": str(folder / "home") for kind in ("CACHE", "CONFIG", "DATA")}
    command = ["-m", "fusesoc.main", "--cores-root", "out", "run", "--target", target, name]
    return subprocess.run(
        [sys.executable, *command],
        cwd=folder,
        env=os.environ | homes,
        capture_output=True,
        text=True,
        timeout=120,
    )


@pytest.mark.parametrize(
    "options",
    [{"loadable": True, "protection": "control"}, {"arch": "unrolled", "fault_slots": 0}],
    ids=["folded", "unrolled"],
)
def test_both_targets_pass_and_fail_wrong_verilog(options, tmp_path):
    network = random_network(2, sizes=[6, 5, 3], bits=8)
    path = fthw.export(fthw.Design(network, name="off", **options), tmp_path / "out")
    assert fusesoc("lint", tmp_path, "off").returncode == 0
    done = fusesoc("sim", tmp_path, "off")
    assert done.returncode == 0 and "PASS" in done.stdout, done.stdout + done.stderr

    wrong = re.sub(r" \+ (?!1\b)", " - ", path.read_text())  # but for loops, which must end
    path.write_text(wrong.replace("endmodule", "wire spare; endmodule"))
    lint, sim = (fusesoc(target, tmp_path, "off") for target in ("lint", "sim"))
    assert lint.returncode and "spare" in lint.stdout + lint.stderr
    assert sim.returncode and "FATAL" in sim.stdout + sim.stderr
