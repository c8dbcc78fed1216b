"""Where training runs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch

from ..core.errors import ToolError

# Multiplications in a step. Threads wait for each other after every operation, and on a busy
# machine each wait is a time slice, so only very long steps gain from them.
WORTH_THREADS = 1_000_000_000
WORTH_A_GPU = 20_000_000  # smaller jobs end on one core in about the time that CUDA takes to start


@contextmanager
def working_on(name: str, multiplications: int) -> Iterator[torch.device]:
    """`cpu`, `cuda`, or for `auto` what suits steps of this size, with as many threads as pay."""
    device = choose_device(name, multiplications)
    threads = torch.get_num_threads()
    torch.set_num_threads(threads if multiplications > WORTH_THREADS else 1)
    try:
        # The caller may have turned gradients off.
        with torch.inference_mode(False), repeatably() if device.type == "cuda" else nullcontext():
            yield device
    except RuntimeError as error:  # the CPU's allocator has no exception of its own
        if isinstance(error, torch.OutOfMemoryError):
            advice = "the GPU's memory; use a smaller batch or network, or the device cpu"
        elif "DefaultCPUAllocator" in str(error):
            advice = "memory; use a smaller batch or network, or fewer rows"
        else:
            raise
        raise ToolError(f"training ran out of {advice}") from None
    finally:
        torch.set_num_threads(threads)


def choose_device(name: str, multiplications: int) -> torch.device:
    wanted = name == "cuda" or (name == "auto" and multiplications > WORTH_A_GPU)
    on_gpu = wanted and torch.cuda.is_available()
    if name == "cuda" and not on_gpu:
        raise ToolError("device cuda was asked for, but PyTorch finds no CUDA GPU; use cpu or auto")
    return torch.device("cuda" if on_gpu else "cpu")


@contextmanager
def repeatably() -> Iterator[None]:
    """A GPU otherwise adds up gradients in whatever order its threads finish."""
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    asked = torch.are_deterministic_algorithms_enabled()
    if not asked:
        torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        if not asked:
            torch.use_deterministic_algorithms(False)
