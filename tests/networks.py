"""Random integer networks and faults, built without the quantizer to reach every corner."""

import itertools
from dataclasses import replace

import numpy as np

from fthw.core.formats import Rounding, Word
from fthw.core.network import Dense, Network
from fthw.core.quantized import QuantizedLayer, QuantizedNetwork, Requantizer
from fthw.design.faults import Fault
from fthw.design.protection import Protection

ACTIVATIONS = ["linear", "relu", "leaky", "clipped", "table"]


def wrap_layers(layers, task="classification"):
    """A quantized network around integer layers, whose inputs are their own codes."""
    source = Network.unscaled([Dense(layer.weights, layer.bias) for layer in layers], task)
    zeros = np.zeros(layers[0].inputs, np.int64)
    spread = np.full(layers[-1].neurons, 2.0 ** (layers[-1].output_word.bits - 2))
    return QuantizedNetwork(layers, source.schema, zeros, spread, source)


def random_codes(random, word, shape):
    """Uniform codes, with more than their share of zeros and extremes."""
    uniform = random.integers(word.min, word.max + 1, shape)
    return np.where(
        random.random(shape) < 0.2, random.choice([0, word.min, word.max], shape), uniform
    )


def random_layer(random, word, inputs, neurons, *, bits, activation, radial=False):
    weight_word = Word(bool(random.random() < 0.5) if radial else True, bits())
    weights = random_codes(random, weight_word, (neurons, inputs))
    reach = max(1 << (word.bits + weight_word.bits - 3), 2)
    bias = None if radial or random.random() < 0.2 else random.integers(-reach, reach, neurons)
    zeros = np.zeros(neurons, np.int64)
    bare = QuantizedLayer(weights, bias, word, weight_word, zeros, zeros, radial=radial)
    if activation is None:
        return bare

    out = Word(activation in ("linear", "leaky") or bool(random.random() < 0.2), bits())
    level = Word(not radial, int(random.integers(2, 9))) if activation == "table" else out
    low = 0 if activation in ("relu", "clipped") else level.min
    high = max(level.max * 3 // 4, 1) if activation == "clipped" else level.max
    typical = np.abs(bare.accumulate(random_codes(random, word, (32, inputs)))).mean()
    shift = (
        int(typical).bit_length()
        - level.bits
        + 1
        + random.integers(0, random.integers(1, 4), neurons)
    )
    table = random_codes(random, out, high - low + 1) if activation == "table" else None
    slope = (
        {"slope": int(random.integers(1, 128)), "slope_frac": 8} if activation == "leaky" else {}
    )
    rounding = list(Rounding)[random.integers(3)]
    requantizer = Requantizer(out, shift, low, high, rounding, table, **slope)
    return QuantizedLayer(weights, bias, word, weight_word, zeros, zeros, requantizer, radial)


def random_network(seed, *, sizes=None, bits=None, task=None, radial=None):
    """Anything left as None is drawn: 1 to 4 layers, 2 to 16 bits a word, any activation."""
    random = np.random.default_rng(seed)
    sizes = sizes or random.choice([1, 2, 3, 4, 5, 7, 8, 9], random.integers(2, 6)).tolist()
    task = task or ["classification", "regression"][random.integers(2)]
    radial = len(sizes) > 2 and random.random() < 0.25 if radial is None else radial
    widest = int(random.choice([4, 8, 8, 16]))

    def draw_bits():
        return bits or int(random.integers(2, widest + 1))

    word, layers = Word(bool(random.integers(2)), draw_bits()), []
    for at, (inputs, neurons) in enumerate(itertools.pairwise(sizes)):
        gaussian = radial and at == 0
        activation = "table" if gaussian else ACTIVATIONS[random.integers(len(ACTIVATIONS))]
        if at == len(sizes) - 2 and (task != "regression" or random.random() < 0.7):
            activation = None
        options = {"bits": draw_bits, "activation": activation, "radial": gaussian}
        layers.append(random_layer(random, word, inputs, neurons, **options))
        word = layers[-1].output_word
    return wrap_layers(layers, task)


def random_inputs(network, samples, seed=0):
    return random_codes(
        np.random.default_rng(seed), network.input_word, (samples, network.sizes[0])
    )


def random_fault(random, design, bank):
    """The text of a fault of any kind, on a bit or the whole word, somewhere in `bank`."""
    site = design.sites[bank.first + int(random.integers(bank.size))]
    kind = ["sa0", "sa1", "flip"][random.integers(3)]
    return [
        f"{site}.b{random.integers(bank.word.bits)}:{kind}",
        f"{site}.b{bank.word.bits - 1}:{kind}",
        f"{site}:{kind}",
        f"{site}:={random.integers(bank.word.min, bank.word.max + 1)}",
    ][random.choice(4, p=[0.5, 0.2, 0.15, 0.15])]


def random_fault_sets(design, seed=0, several=4):
    """No fault, then one in each bank, then `several` sets that fill every slot."""
    random, banks = np.random.default_rng(seed), design.sites.banks
    sets = [[]] + [[random_fault(random, design, bank)] for bank in banks]
    for _ in range(several):
        drawn = [
            random_fault(random, design, banks[at])
            for at in random.integers(len(banks), size=design.fault_slots)
        ]
        sets.append(list({Fault.parse(fault).site: fault for fault in drawn}.values()))
    return sets


def random_protection(seed, network, lanes):
    """Any mixture of codes, copies and check lanes."""
    random, layers = np.random.default_rng(seed), len(network.layers)
    lanes = min(lanes, max(network.sizes[1:]))
    ways = ["lanes", "lanes", "detect", "checksum", "detect checksum", *["outputs"] * (lanes > 2)]
    way = ways[random.integers(len(ways))].split()
    tripled = int(random.choice([0, random.integers(lanes + 1), lanes])) * (way == ["lanes"])
    return Protection(
        **{name: name in way for name in ("detect", "checksum", "outputs")},
        weights=(random.integers(0, 9, layers) * (random.random(layers) < 0.6)).tolist(),
        biases=(random.integers(0, 20, layers) * (random.random(layers) < 0.6)).tolist(),
        lanes=tripled,
        control=bool(random.integers(2)),
        activation=bool(random.integers(2)),
        memories=tripled == lanes and bool(random.integers(2)),
    )


def with_gains(network, seed):
    """The network with a gain per neuron: as a PReLU has, as RBF widths have, or any at all."""
    random, layers = np.random.default_rng(seed), list(network.layers)
    for at, layer in enumerate(layers):
        if rule := layer.activation:
            below, above = random.integers([[-40], [8]], 40, (2, layer.neurons))
            gain = [[below, 0 * above + 16], [above, above], [below, above]][(seed + at) % 3]
            changes = {"shift": rule.shift + 4, "slope": 1, "slope_frac": 0, "gain": np.array(gain)}
            layers[at] = replace(layer, activation=replace(rule, **changes))
    return replace(network, layers=layers)


def retrained(network, seed):
    """Other weights and biases for the same hardware, drawn from all that its words hold."""
    random, layers = np.random.default_rng(seed), []
    for layer in network.layers:
        weights = random_codes(random, layer.weight_word, layer.weights.shape)
        bias = layer.bias_word and random_codes(random, layer.bias_word, layer.neurons)
        small = bias if bias is None or seed % 2 else bias >> 6
        layers.append(replace(layer, weights=weights, bias=small))
    return replace(network, layers=layers)
