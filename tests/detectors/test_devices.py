"""What CUDA needs of a step is checked on the CPU. The last tests need a GPU."""

import inspect
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from metaopt.core import Choice, minimize
from metaopt.core.parallel.cores import Cores
from metaopt.detectors import build_model
from metaopt.detectors.neural import cuda, devices
from metaopt.detectors.neural.seeded import _as_global
from metaopt.problems import Tuning

X = np.random.default_rng(0).normal(size=(96, 5)).astype(np.float32)
Y = (X[:, 0] > 0).astype(np.int64)
CAPTURE_BEGIN = inspect.signature(torch.cuda.CUDAGraph.capture_begin)
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def plain(width, classes):
    layers = nn.Linear(width, 8), nn.BatchNorm1d(8), nn.Dropout(0.3), nn.Linear(8, classes)
    return nn.Sequential(*layers)


class Branching(nn.Linear):
    def forward(self, x):
        return super().forward(x if x.sum() > 0 else nn.functional.dropout(x, 0.2, self.training))


def branching(width, classes):
    return Branching(width, classes)


class Rebinding(nn.Linear):
    def __init__(self, width, classes):
        super().__init__(width, classes)
        self.register_buffer("mean", torch.zeros(width))

    def forward(self, x):
        if self.training:
            self.mean = 0.9 * self.mean + 0.1 * x.mean(0)
        return super().forward(x - self.mean)


class Counting(nn.Linear):
    steps = 0

    def forward(self, x):
        self.steps += self.training
        return super().forward(x) * min(1, (1 + self.steps) / 10)


class Recurrent(nn.Module):
    def __init__(self, width, classes):
        super().__init__()
        self.lstm = nn.LSTM(1, 4, 2, dropout=0.3, batch_first=True)
        self.attend = nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)
        self.read = nn.Linear(4 * width, classes)

    def forward(self, x):
        return self.read(self.attend(self.lstm(x[..., None])[0]).flatten(1))


NETWORKS = [
    *("dnn(hidden=(8, 4))", "cnn-1d", "cnn(kernel_size=4, dropout=0.2)", "cnn(pooling=average)"),
    *("gan(anneal=true)", "bnm-tgan(anneal=true)", "elman", "anfis", plain),
]


def same(first, second):
    return all(np.array_equal(each, second[name]) for name, each in first.items())


def tensors(tree):
    return [each for each in tree_leaves(tree) if isinstance(each, torch.Tensor)]


class Recording(TorchDispatchMode):
    """A CUDA graph on the CPU: it repeats operations on the same memory, and runs no Python."""

    def __init__(self, rng):
        super().__init__()
        self.rng, self.calls, self.memory, self.replays = rng, [], {}, 0

    def capture_begin(self, **options):
        CAPTURE_BEGIN.bind(self, **options)
        self.rng_state = self.rng.get_state()
        self.__enter__()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        if {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & {*operation.tags}:
            raise RuntimeError("called a synchronizing CUDA operation")
        for storage in (each.untyped_storage() for each in tensors((args, kwargs))):
            self.memory.setdefault(storage.data_ptr(), (storage, storage.clone()))
        outputs = operation(*args, **kwargs)
        self.calls.append((operation, args, kwargs, outputs))
        return outputs

    def capture_end(self):
        self.__exit__(None, None, None)
        self.rng.set_state(self.rng_state)
        for storage, before in self.memory.values():
            storage.copy_(before)

    @torch.no_grad()
    def replay(self):
        self.replays += 1
        for operation, args, kwargs, outputs in self.calls:
            draws = torch.Tag.nondeterministic_seeded in operation.tags
            with _as_global(self.rng) if draws and not kwargs.get("generator") else nullcontext():
                fresh = operation(*args, **kwargs)
            for old, new in zip(tensors(outputs), tensors(fresh), strict=True):
                if old.data_ptr() != new.data_ptr():
                    old.copy_(new)

    def reset(self):
        self.calls = None


@pytest.fixture
def recorded(monkeypatch):
    """Trains a network eagerly and through `Graphs`: both sets of weights, and the graphs."""
    monkeypatch.setattr(cuda, "as_default", nullcontext)
    monkeypatch.setattr(torch.cuda, "get_sync_debug_mode", Mock(return_value=0))
    monkeypatch.setattr(torch.cuda, "set_sync_debug_mode", Mock())

    def train(spec):
        eager, replayed = (build_model(spec, {"device": "cpu"}).training(X, Y, 2) for _ in range(2))
        graphs = []
        monkeypatch.setattr(
            torch.cuda, "CUDAGraph", lambda: graphs.append(Recording(replayed.rng)) or graphs[-1]
        )
        replayed._graphs = cuda.Graphs(Mock(), replayed._modules)
        with devices.fixed_threads(1):
            for training in eager, replayed:
                devices.finish(training.stage(2))
                training.close()
        assert all(graph.calls is None for graph in graphs)
        return eager.arrays(), replayed.arrays(), graphs

    return train


@pytest.mark.parametrize("spec", NETWORKS)
def test_replaying_a_recorded_step_trains_the_same_network(spec, recorded):
    eager, replayed, graphs = recorded(spec)
    assert len(graphs) == 1 + ("tgan" in str(spec))
    assert sum(graph.replays + 1 for graph in graphs) == 12
    assert same(eager, replayed)


def test_a_network_that_asks_the_device_for_a_value_trains_eagerly(recorded):
    eager, replayed, [graph] = recorded(branching)
    assert graph.replays == 0
    assert same(eager, replayed)
    assert torch.cuda.set_sync_debug_mode.call_args.args == (0,)


@pytest.mark.parametrize("spec", [Rebinding, Counting])
def test_a_network_that_keeps_state_in_python_is_not_captured(spec, recorded):
    eager, replayed, graphs = recorded(spec)
    assert not graphs
    assert same(eager, replayed)


@pytest.mark.parametrize("draw", [random, np.random])
def test_a_step_that_draws_from_a_global_generator_is_not_captured(draw):
    graphs, drawn = cuda.Graphs(Mock(), []), []
    for _ in range(3):
        graphs.take(lambda: drawn.append(draw.random()), None)
    assert (len(set(drawn)), graphs.captured, graphs.eager) == (3, {}, False)


@pytest.mark.parametrize("wrecked", [False, True])
def test_after_a_failed_capture_steps_are_eager(wrecked, recorded, monkeypatch):
    """A wrecked one also ends all capturing, and the emptying of the cache."""
    graph, empty = Mock(), Mock()
    graph.capture_end.side_effect = RuntimeError("capture invalidated") if wrecked else None
    monkeypatch.setattr(cuda, "_capture_was_wrecked", False)
    for name, value in {"CUDAGraph": lambda: graph, "empty_cache": empty}.items():
        monkeypatch.setattr(torch.cuda, name, value)
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    for _ in range(2):
        graphs = cuda.Graphs(Mock(), [])
        step = Mock(side_effect=[None, torch.OutOfMemoryError("full"), None, None])
        if cuda._capture_was_wrecked:
            step.side_effect = None
        with cuda.gpu_turn(torch.device("cuda"), False):
            graphs.take(step, None)
            graphs.take(step, None)
    assert not graph.replay.called
    assert (graph.capture_begin.call_count, empty.call_count) == ((1, 0) if wrecked else (2, 2))


def test_a_plain_module_gets_the_operations_that_repeat(recorded, monkeypatch):
    def flags():
        cudnn, attention = torch.backends.cudnn, torch.backends.cuda.mem_efficient_sdp_enabled()
        return cudnn.enabled, cudnn.deterministic, attention, torch.get_deterministic_debug_mode()

    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    before = flags()
    with cuda.gpu_turn(torch.device("cuda"), True):
        with cuda.drawing_from(Mock(), Recurrent(5, 2)):
            assert flags() == (False, True, False, 1)
        with cuda.drawing_from(Mock(), plain(5, 2)):
            assert flags() == (True, True, False, 1)
    assert flags() == before


@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError("full"), RuntimeError("CUDA error: out of memory")]
)
def test_jobs_that_run_out_of_memory_start_again_among_fewer(error):
    held, most = {}, []

    def job(number, size):
        held[number] = size
        try:
            most.append(len(held))
            if sum(held.values()) > 3:
                raise error
            yield
            return 1 / number
        finally:
            del held[number]

    jobs = [partial(job, number, 4 if number == 5 else 1) for number in range(11)]
    outcomes = devices.side_by_side(build_model("cnn(device=cpu)"), jobs)
    assert isinstance(outcomes.pop(5), torch.OutOfMemoryError)  # too large even alone
    assert isinstance(outcomes.pop(0), ZeroDivisionError)
    assert outcomes == [1 / number for number in range(1, 11) if number != 5]
    assert max(most) == 4
    assert not held


@pytest.mark.parametrize("on_cuda", [False, True])
def test_a_training_that_holds_the_gpu_keeps_its_core(on_cuda):
    """The thread that got the core might wait for the GPU, and so never give it back."""
    training = build_model("dnn(hidden=(4,), device=cpu)").training(X, Y, 2)
    training._graphs = Mock() if on_cuda else None
    cores = Cores(1)
    cores._pause_if_wanted = Mock()
    with cores.held(urgent=False):
        training.run(1)
    assert cores._pause_if_wanted.called != on_cuda


def evaluations(detector, side_by_side=None, jobs=1):
    space = {"learning_rate": Choice([1e30, 0.003, 0.01, 0.03]), "rescale": Choice([False, True])}
    problem = Tuning(X, Y, detector, space, with_features=True, while_searching={"epochs": 3})
    if side_by_side is not None:
        problem.side_by_side = side_by_side
    result = minimize(problem, "random", budget=10, jobs=jobs)
    return [record.evaluation for record in result.records]


@pytest.mark.parametrize("detector", ["cnn(filters=4, dropout=0.2)", plain])
def test_training_side_by_side_changes_no_result(detector):
    alone = evaluations(detector, side_by_side=False)
    assert alone == evaluations(detector, side_by_side=True)
    assert {"stopped", "complete"} <= {each.status for each in alone}


def test_a_tuning_on_cuda_takes_whole_batches_in_this_process():
    on_cpu = Tuning(X, Y, "cnn(device=cpu)")
    on_cuda = Tuning(X, Y, "cnn(device=cuda)")
    assert (on_cpu.side_by_side, on_cpu.processes) == (False, True)
    assert (on_cuda.side_by_side, on_cuda.processes) == (True, False)


@needs_gpu
@pytest.mark.parametrize("spec", [*NETWORKS, Recurrent, branching, Rebinding])
def test_on_a_gpu_replays_match_eager_steps(spec):
    network, weights = build_model(spec, {"device": "cuda"}), []
    for eager in False, True:
        with devices.using(network, torch.device("cuda")):
            training = network.training(X, Y, 2)
            training._graphs.eager = eager
            training.run(3)
            assert bool(training._graphs.captured) == (
                not eager and spec not in (branching, Rebinding)
            )
            weights.append(training.arrays())
            training.close()
    assert all(np.allclose(each, weights[1][name], atol=1e-5) for name, each in weights[0].items())


@needs_gpu
def test_on_a_gpu_fits_in_threads_repeat_and_score_as_on_a_cpu():
    def fitted(spec):
        return build_model(spec, {"device": "cuda", "epochs": 3}).fit(X, Y)

    before = torch.cuda.get_rng_state()
    with ThreadPoolExecutor(4) as threads:
        for alone, shared in zip(map(fitted, NETWORKS), threads.map(fitted, NETWORKS), strict=True):
            assert same(alone.weights_, shared.weights_)
            on_cpu = shared.set_params(device="cpu").predict_proba(X)
            assert np.allclose(alone.predict_proba(X), on_cpu, atol=1e-4)
    assert torch.cuda.get_rng_state().equal(before)


@needs_gpu
def test_on_a_gpu_a_search_repeats_with_any_jobs_and_streams(monkeypatch):
    first = evaluations("cnn(dropout=0.2)")
    monkeypatch.setattr(cuda, "STREAMS", 3)
    assert first == evaluations("cnn(dropout=0.2)", jobs=4)
