"""Replaying a step as a CUDA graph: on a small network, launching kernels is most of the time."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..core.progress import log

Step = Callable[[Tensor, Tensor], Tensor]
_MOST_GRAPHS = 4  # batches have two sizes, before and after the validation rows join them
_WARM_UP_CALLS = 3


def can_capture(device: torch.device) -> bool:
    return device.type == "cuda"


def capture(step: Callable[[], Tensor], random: torch.Generator) -> Callable[[], Tensor]:
    """What `step` does to tensors, to be done again without running its Python."""
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):  # libraries set themselves up in their first calls
        for _ in range(_WARM_UP_CALLS):
            step()
    torch.cuda.current_stream().wait_stream(stream)
    graph.register_generator_state(random)
    with torch.cuda.graph(graph):
        result = step()

    def replay() -> Tensor:
        graph.replay()
        return result

    return replay


class Replayed:
    """A step that takes a batch, with a graph for each size of batch."""

    def __init__(self, step: Step, random: torch.Generator) -> None:
        self.step, self.random = step, random
        self.graphs: dict[int, tuple[Tensor, Tensor, Callable[[], Tensor]]] = {}

    def __call__(self, x: Tensor, truth: Tensor) -> Tensor:
        if len(x) not in self.graphs:
            if len(self.graphs) == _MOST_GRAPHS:
                return self.step(x, truth)
            self.graphs[len(x)] = self._graph(x.clone(), truth.clone())
        own_x, own_truth, replay = self.graphs[len(x)]
        own_x.copy_(x)
        own_truth.copy_(truth)
        return replay()

    def _graph(self, x: Tensor, truth: Tensor) -> tuple[Tensor, Tensor, Callable[[], Tensor]]:
        def step() -> Tensor:
            return self.step(x, truth)

        try:
            return x, truth, capture(step, self.random)
        except RuntimeError as error:
            log.info("Training goes on without a CUDA graph: %s", str(error).partition("\n")[0])
            return x, truth, step
