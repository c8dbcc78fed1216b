"""The class "never excited", against every value that each word takes, listed one by one."""

from collections import defaultdict

import pytest

import fthw
from fthw.campaigns.words.fast import excitation
from fthw.design.sites import BankKey, Role
from tests.networks import random_inputs, random_network


def values_of_each_word(design, codes):
    seen = defaultdict(set)
    for x in codes:
        for at, value in enumerate(x):
            seen[f"input.{at}"].add(value)
        for number, layer in enumerate(design.network.layers):
            (weights, weight_word), (bias, bias_word) = (
                design.parameters(BankKey(role, number)) for role in (Role.WEIGHT, Role.BIAS)
            )
            outputs = layer.finish(layer.accumulate(x[None]))[0]
            for j, row in enumerate(weights):
                lane, acc = f"lane.{j % design.schedule.lanes}", int(bias[j])
                seen[f"L{number}.bias.{j}"].add(bias_word.encode(bias)[j])
                seen[f"L{number}.neuron.{j}"].add(outputs[j])
                seen[f"{lane}.acc"].add(acc)
                for i, weight in enumerate(row):
                    acc += (product := int(layer.product(x[i], weight)))
                    seen[f"L{number}.weight.{j}.{i}"].add(weight_word.encode(row)[i])
                    seen[f"{lane}.product"].add(product)
                    seen[f"{lane}.acc"].add(acc)
            x = outputs
    return seen


@pytest.mark.parametrize("seed", range(16))
def test_a_fault_is_excited_exactly_when_its_bit_ever_differs(seed, monkeypatch):
    monkeypatch.setattr(excitation, "_SAMPLES", 2)
    network = random_network(seed, radial=seed % 5 == 0 and None)
    options = [{}, {}, {"arch": "unrolled"}, {"protection": "weights=2 biases lanes=1 activation"}]
    design = fthw.Design(network, lanes=1 + seed % 3, **options[seed % 4])
    x = random_inputs(network, 1 + seed % 5, seed)
    result = fthw.campaign(design, x, kinds=["sa0", "sa1", "flip"])
    seen, outcomes = values_of_each_word(design, x), result.table()["outcome"]
    for fault, outcome, changed in zip(result.faults, outcomes, result.changed, strict=True):
        bits = {int(value) >> fault.bit & 1 for value in seen[fault.site.split(".copy")[0]]}
        excited = fault.kind == "flip" or int(fault.kind == "sa0") in bits
        assert (outcome != "never excited") == excited, fault
        assert excited or not changed


def test_an_rbf_lane_never_sees_a_negative_product():
    network = random_network(2, sizes=[5, 6, 1], bits=6, radial=True)
    design = fthw.Design(network, lanes=6)
    table = fthw.campaign(design, random_inputs(network, 50), sites=["lane"]).table()
    outcome = dict(table.select("fault", "outcome").iter_rows())
    sign = f"lane.5.product.b{design.lane_groups[0].product_word.bits - 1}"
    assert outcome[f"{sign}:sa0"] == "never excited" != outcome[f"{sign}:sa1"]
