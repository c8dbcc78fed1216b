"""Checkpoints, and Dask on a cluster that the test starts on this machine."""

import itertools
import logging
import os
import signal
import socket
import sys

import pytest

import fthw
from fthw.campaigns import cluster
from fthw.campaigns.injector import Counts
from fthw.campaigns.levels import unpack
from fthw.campaigns.running import open_injector
from fthw.campaigns.words.fast.engine import Engine
from fthw.campaigns.words.on_emulator import EmulatedInjector
from tests.networks import random_inputs, random_network
from tests.results import assert_same


def make_job(seed=3, samples=60, **options):
    network = random_network(seed, sizes=[30, 6, 2], bits=6, task="regression")
    x = random_inputs(network, samples)
    return {"design": fthw.Design(network, **options), "x": x, "y": network.predict(x[::-1])}


@pytest.fixture
def tallies(monkeypatch):
    """The chunks counted so far. Setting `stop` presses Ctrl-C at that one."""

    class Tallies:
        count, stop = 0, None

    def tally(engine, faults, tally=Engine.tally):
        Tallies.count += 1
        if Tallies.count == Tallies.stop:
            raise KeyboardInterrupt
        return tally(engine, faults)

    monkeypatch.setattr(EmulatedInjector, "block_samples", 16)
    monkeypatch.setattr(Engine, "tally", tally)
    return Tallies


def interrupt(tallies, stop, **options):
    tallies.count, tallies.stop = 0, stop
    with pytest.raises(KeyboardInterrupt):
        fthw.campaign(**make_job(), workers=1, **options)
    tallies.count, tallies.stop = 0, None


@pytest.mark.parametrize("margin", [None, 0.1])
def test_a_resumed_run_repeats_nothing_and_leaves_nothing(tallies, tmp_path, margin):
    due = fthw.campaign(**make_job(), margin=margin, workers=1)
    chunks, options = tallies.count, {"margin": margin, "checkpoints": tmp_path}
    (tmp_path / "notes.txt").write_text("mine")
    interrupt(tallies, 6, **options)
    interrupt(tallies, 9, **options)
    assert_same(fthw.campaign(**make_job(), workers=1, **options), due)
    assert tallies.count == chunks - 5 - 8
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize(
    "other",
    [
        make_job(seed=4),
        make_job(lanes=3),
        make_job() | {"x": make_job()["x"][::-1]},
        make_job() | {"y": make_job()["y"] + 1},
        make_job() | {"tolerance": 0},
        make_job() | {"kinds": ["sa1", "flip"]},
    ],
)
def test_a_checkpoint_serves_no_other_job(tallies, tmp_path, other):
    interrupt(tallies, 12, checkpoints=tmp_path)
    assert_same(fthw.campaign(**other, checkpoints=tmp_path), fthw.campaign(**other))
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-9], lambda data: data[:2000] + b"rot" + data[2003:]]
)
def test_a_damaged_checkpoint_is_not_believed(tallies, tmp_path, damage, caplog):
    interrupt(tallies, 12, checkpoints=tmp_path)
    [path] = tmp_path.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert_same(fthw.campaign(**make_job(), checkpoints=tmp_path), fthw.campaign(**make_job()))
    assert "damaged" in caplog.text and not path.exists()


def test_nowhere_to_save_progress_does_not_stop_the_work(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("fthw.campaigns.checkpoints.SAVE_SECONDS", 0)
    (tmp_path / "file").touch()
    result = fthw.campaign(**make_job(), checkpoints=tmp_path / "file" / "folder")
    assert_same(result, fthw.campaign(**make_job()))
    assert caplog.text.count("Cannot save progress") == 1


@pytest.mark.parametrize("on", ["emulator", "verilator"])
def test_a_job_is_rebuilt_from_its_bytes(on):
    injector = open_injector(**make_job(protection="weights=3 lanes=1"), on=on, sites=["lane"])
    rebuilt = unpack(injector.pack())
    assert rebuilt.pack() == injector.pack() and rebuilt.target == on
    assert list(rebuilt.faults) == list(injector.faults)


def test_a_cluster_that_loses_a_worker_gives_the_same_result(monkeypatch):
    from distributed import Client, LocalCluster

    job = make_job(samples=20_000)
    due = fthw.campaign(**job)
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
        ) as local,
        Client(local, set_as_default=False) as client,
    ):
        (address, victim), _ = client.run(os.getpid).items()
        summed = itertools.count()

        def add(*arguments, add=Counts.add):
            if next(summed) == 5:
                os.kill(victim, signal.SIGKILL)
            add(*arguments)

        monkeypatch.setattr(Counts, "add", add)
        result = fthw.campaign(**job, scheduler=local.scheduler_address)
        assert next(summed) > 50 and address not in client.nthreads()
    assert_same(result, due)


def test_a_scheduler_that_does_not_answer_is_one_line(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(fthw.ToolError, match="cannot reach a Dask scheduler"):
            fthw.campaign(**make_job(), scheduler=f"tcp://127.0.0.1:{closed.getsockname()[1]}")


def test_missing_dask_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(fthw.ToolError, match=r'pip install "\.\[dask\]"'):
        fthw.campaign(**make_job(), scheduler="unused")
