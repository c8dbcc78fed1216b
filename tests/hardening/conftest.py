import pytest

import fthw
from fthw.core.balance import in_turns
from tests.networks import random_inputs, random_network


@pytest.fixture(scope="package")
def design():
    network = random_network(4, sizes=[12, 6, 3], bits=4, task="classification", radial=False)
    return fthw.Design(network, lanes=2, fault_slots=0)


@pytest.fixture(scope="package")
def x(design):
    drawn = random_inputs(design.network, 400)
    return drawn[in_turns(design.network.predict(drawn))[:32]]
