import shlex
from pathlib import Path

import pytest

from fthw.cli import demo


def test_the_demo_shows_what_each_defence_buys(command, monkeypatch):
    outcomes, run = [], demo.run
    monkeypatch.setattr(demo, "run", lambda args: outcomes.append(run(args)) or outcomes[0])
    done = command("demo", "-o", "my project", "--json")
    assert done.status == 0
    for row in done.json["networks"]:
        assert (row["target"], row["mismatches"]) == ("cocotb", 0) and row["samples"] > 0
        assert Path("my project", row["folder"], "fthw_top.v").exists()
        assert Path("my project", row["folder"], "faults.csv").exists()
        assert row["quantized"] == pytest.approx(row["float"], rel=0.03)
    assert "<html" in Path(done.json["report"]).read_text()

    bare, trained, checked, bare_rbf, trained_rbf, checked_rbf = done.json["networks"]
    assert bare["under_worst_fault"] < 0.1 and trained["under_worst_fault"] > 0.93
    assert trained["multipliers"] == bare["multipliers"] < checked["multipliers"]
    assert trained["cycles"] < 1.3 * bare["cycles"]
    assert trained_rbf["under_worst_fault"] < bare_rbf["under_worst_fault"] / 100
    for row in (checked, checked_rbf):
        assert row["under_worst_fault"] == pytest.approx(row["quantized"])

    [hint] = [line for line in outcomes[0].text.splitlines() if "fthw certify" in line]
    assert command(*shlex.split(hint)[1:], "--require", 0.85).status == 0
