"""A gain for each neuron, in both datapaths."""

import pytest

import fthw
from tests.hdl.streaming import assert_streams_like_the_emulator
from tests.networks import random_network, with_gains

DESIGNS = [{"lanes": 2}, {"arch": "unrolled"}, {"lanes": 3, "protection": "triple"}]


@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(s, marks=pytest.mark.slow) for s in range(3, 45))]
)
def test_under_faults_stalls_and_resets(seed, tmp_path):
    network = with_gains(random_network(seed, sizes=[3, 5, 3, 4, 2], bits=5 + seed % 12), seed // 3)
    assert_streams_like_the_emulator(fthw.Design(network, **DESIGNS[seed % 3]), tmp_path, seed)
