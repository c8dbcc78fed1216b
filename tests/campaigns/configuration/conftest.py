import pytest

import fthw
from tests.networks import random_inputs, random_network


@pytest.fixture(scope="session")
def small_chip(tmp_path_factory):
    """A build whose weights are in block RAM and that has no DSP, and samples for it."""
    network = random_network(3, sizes=[16, 20, 3], bits=4, radial=False, task="classification")
    folder = tmp_path_factory.mktemp("chip")
    design = fthw.Design(network, lanes=1, fault_slots=0)
    built = fthw.build(design, folder, board="icebreaker", baud=3_000_000)
    assert built.dsps == 0
    return folder, random_inputs(network, 4).astype(float)
