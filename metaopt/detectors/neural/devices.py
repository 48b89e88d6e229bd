"""Where a network runs, and how several trainings share a GPU."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any, TypeVar

import torch

from metaopt.core.errors import InputError
from metaopt.detectors.neural import cuda
from metaopt.detectors.neural.base import Network

T = TypeVar("T")
# Work that pauses after each training step, and returns its result.
Steps = Generator[None, None, T]


def find_device(name: str) -> torch.device:
    """`auto` is CUDA where there is one, and otherwise the CPU."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (AssertionError, RuntimeError) as error:
        raise InputError(f"Torch cannot use the device {name!r}. Use auto or cpu.") from error


@contextmanager
def fixed_threads(threads: int) -> Iterator[None]:
    """The same seed gives other weights on another number of threads."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def using(network: Network, device: torch.device) -> Iterator[None]:
    """The conditions under which a network's training and scoring repeat exactly."""
    with ExitStack() as stack:
        stack.enter_context(fixed_threads(network.threads))
        stack.enter_context(torch.enable_grad())
        if device.type == "cuda":
            stack.enter_context(cuda.gpu_turn(device, network.any_operations))
        stack.enter_context(_lane(device, 0))
        yield


def finish(steps: Steps[T]) -> T:
    """Take all the steps."""
    try:
        while True:
            next(steps)
    except StopIteration as end:
        return end.value


def side_by_side(network: Network, jobs: Sequence[Callable[[], Steps[T]]]) -> list[T | Exception]:
    """The result of each job, or what it raised. Several take their steps in turn.

    A job that runs out of memory in company starts again among half as many.
    """
    device, at_once = find_device(network.device), cuda.STREAMS
    outcomes: dict[int, T | Exception] = {}
    while waiting := [number for number in range(len(jobs)) if number not in outcomes]:
        group = waiting[:at_once]
        with using(network, device):
            ended = _in_turn([jobs[number]() for number in group], device)
        for number, outcome in zip(group, ended, strict=True):
            if isinstance(outcome, torch.OutOfMemoryError) and len(group) > 1:
                at_once = len(group) // 2
            else:
                outcomes[number] = outcome
    return [outcomes[number] for number in range(len(jobs))]


def _in_turn(group: list[Steps[T]], device: torch.device) -> list[T | Exception]:
    ended: dict[int, Any] = {}
    try:
        while len(ended) < len(group):
            for lane, steps in enumerate(group):
                try:
                    if lane not in ended:
                        with _lane(device, lane):
                            next(steps)
                except StopIteration as end:
                    ended[lane] = end.value
                except Exception as error:
                    # A new error lacks the traceback, which would keep the job's tensors alive.
                    lacks_memory = cuda.is_out_of_memory(error)
                    ended[lane] = torch.OutOfMemoryError(str(error)) if lacks_memory else error
    finally:
        for steps in group:
            steps.close()
    return [ended[lane] for lane in range(len(group))]


def _lane(device: torch.device, number: int) -> AbstractContextManager[Any]:
    return cuda.on_stream(number) if device.type == "cuda" else nullcontext()
