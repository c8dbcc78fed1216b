"""The campaign that a good NumPy programmer would write, for the weights of a ReLU classifier.

It caches the sound run, skips the bits that already hold their value, and recomputes only what lies
after the faulty neuron, on only the samples where that neuron's code changed. Its arithmetic is
exact, in float32. For each stuck weight bit it counts the samples that change and that fail.
"""

import numpy as np


class CachedLoop:
    def __init__(self, network, x):
        self.layers, self.values, self.sums = network.layers, [], []
        codes = network.encode(x)
        for layer in self.layers:
            self.values.append(codes.T.astype(np.float32, "C"))
            self.sums.append(layer.accumulate(codes))
            codes = layer.finish(self.sums[-1])
        self.values.append(codes.T.astype(np.float32, "C"))
        self.decisions = codes.argmax(axis=1)
        # Scales and rounding are folded into the weights, biases and sums once.
        self.weights, self.biases = [], []
        for at, layer in enumerate(self.layers):
            scale, half = layer.finish.factors[1][:, None], 0.5 * bool(layer.activation)
            self.weights.append((layer.weights * scale).astype(np.float32))
            self.biases.append((layer.bias[:, None] * scale + half).astype(np.float32))
            self.sums[at] = (self.sums[at].T * scale + half).astype(np.float32, "C")

    def run(self, batch):
        """(changed, failed) as [excited faults], trying `batch` faults of a neuron at a time."""
        counts = []
        for at, layer in enumerate(self.layers):
            bits = 1 << np.arange(layer.weight_word.bits)
            inputs = np.arange(layer.inputs).repeat(len(bits))
            for j, weights in enumerate(layer.weights[..., None]):
                changes = (layer.weight_word.wrap(weights ^ bits) - weights).reshape(-1, 1)
                changes = (changes * layer.finish.factors[1, j]).astype(np.float32)
                for first in range(0, len(inputs), batch):
                    some = slice(first, first + batch)
                    counts.append(self.faults(at, j, inputs[some], changes[some]))
        return np.concatenate(counts, axis=1)

    def activate(self, at, sums):
        if rule := self.layers[at].activation:
            np.maximum(np.minimum(np.floor(sums, sums), rule.high, out=sums), rule.low, out=sums)
        return sums

    def faults(self, at, j, inputs, changes):
        codes, sound = self.values[at].take(inputs, axis=0), self.values[at + 1][j]
        codes *= changes
        codes += self.sums[at][j]
        pairs = np.flatnonzero(self.activate(at, codes) != sound)
        if not len(pairs):
            return np.zeros((2, len(inputs)), np.int64)
        faults = pairs // len(sound)
        samples, codes = pairs - faults * len(sound), codes.take(pairs)
        clean = self.values[-1].take(samples, axis=1)
        if at + 1 == len(self.layers):
            values = clean.copy()
            values[j] = codes
        else:
            values = self.weights[at + 1][:, j, None] * (codes - sound.take(samples))
            values += self.sums[at + 1].take(samples, axis=1)
            for later in range(at + 2, len(self.layers)):
                values = self.weights[later] @ self.activate(later - 1, values)
                values += self.biases[later]
        changed, was = (values != clean).any(axis=0), self.decisions.take(samples)
        # argmax is slow, so it sees only the samples in which the leader has a rival.
        leaders = values.take(was * len(was) + np.arange(len(was)))
        rivalled = np.flatnonzero((values >= leaders).sum(axis=0, dtype=np.uint8) > 1)
        failed = rivalled[values[:, rivalled].argmax(axis=0) != was[rivalled]]
        return [np.bincount(faults[each], minlength=len(inputs)) for each in (changed, failed)]
