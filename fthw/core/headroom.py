"""Wider stored words, for hardware whose weights and biases will be replaced."""

from dataclasses import replace

from .formats import Word
from .network import Dense
from .quantized import QuantizedLayer, QuantizedNetwork


def is_scale_free(network: QuantizedNetwork, at: int) -> bool:
    """Whether a layer's weights can be scaled to fit their word.

    The next layer can undo the scale of a ReLU or a linear neuron, and a decision ignores it.
    """
    layer = network.source.layers[at]
    if not isinstance(layer, Dense) or layer.activation.curve or layer.activation.limit:
        return False
    return not layer.output_format and (at < len(network.layers) - 1 or _only_decides(network))


def with_headroom(network: QuantizedNetwork) -> QuantizedNetwork:
    """The same codes in words that a retrained model usually fits. Asking twice adds no more.

    Weights gain a bit unless their layer is scale-free. A regression's gain another, since their
    widths were chosen to just meet the bound. A bias can cancel any sum of products.
    """
    if any(layer.bias_bits for layer in network.layers):
        return network
    layers = []
    for at, layer in enumerate(network.layers):
        if network.schema.has_ftl_proof:  # it assumes these weights, and thresholds within ±1
            last = at == len(network.layers) - 1
            bits = int(layer.acc_frac.max()) + 1 if last else _sum_bits(layer)
        else:
            more = (not is_scale_free(network, at)) + (not _only_decides(network))
            word = replace(layer.weight_word, bits=layer.weight_word.bits + more)
            layer = layer if layer.radial else replace(layer, weight_word=word)
            bits = _sum_bits(layer)
        layers.append(replace(layer, bias_bits=bits))
    return replace(network, layers=layers)


def _only_decides(network: QuantizedNetwork) -> bool:
    return network.schema.classifies and not network.schema.task_guessed


def _sum_bits(layer: QuantizedLayer) -> int:
    return Word.holding(*(layer.inputs * end for end in layer.product_range), signed=True).bits
