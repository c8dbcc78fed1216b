"""Small designs that the tests share, so that each is synthesized once."""

import fthw
from tests.networks import random_network

_MLP = {"seed": 3, "sizes": [5, 3, 3], "task": "classification"}

DESIGNS = {
    "mlp": (_MLP, {"lanes": 2}),
    "rbf": ({"seed": 1, "sizes": [2, 3, 1], "radial": True, "task": "regression"}, {"lanes": 1}),
    "protected": (_MLP | {"seed": 5, "sizes": [3, 2, 2]}, {"lanes": 1, "protection": "all"}),
    "unrolled": (_MLP, {"arch": "unrolled"}),
}


def design_of(name):
    network, options = DESIGNS[name]
    network = random_network(**{"bits": 4, "radial": False} | network)
    return fthw.Design(network, fault_slots=0, **options)
