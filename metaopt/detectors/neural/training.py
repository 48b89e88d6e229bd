"""The training loop that every network shares, on every device."""

import math
from collections.abc import Hashable, Iterable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.swa_utils import get_ema_multi_avg_fn

from metaopt.core.parallel.cores import give_way
from metaopt.detectors.neural.base import Checkpoint, Network
from metaopt.detectors.neural.cuda import Graphs
from metaopt.detectors.neural.devices import Steps, find_device, finish
from metaopt.detectors.neural.layers import Drawing
from metaopt.detectors.neural.optimisers import Adam, Optimiser

# A small table gets smaller batches, so that an epoch has about this many steps.
STEPS_PER_EPOCH = 32
SMALLEST_BATCH = 16
# No class weighs more than this many times the commonest: a handful of rows would rule the loss.
MAX_WEIGHT = 100
# An annealed learning rate rises over this share of the steps, and then falls to zero.
WARM_UP = 0.05
# An annealed run is short, so Adam must soon forget the large gradients of its first steps.
ANNEALED_BETAS = (0.9, 0.95)
# How far a running average of the weights moves towards them at each step.
AVERAGING = 0.1
# Rows are scored in blocks of about this many cells, which keeps the activations in the cache.
_SCORED_CELLS = 1 << 14
_SCORED_CELLS_ON_A_GPU = 1 << 17

_follow = get_ema_multi_avg_fn(1 - AVERAGING)


def class_logits(outputs: Tensor) -> Tensor:
    """A logit for each class: the softmax of (0, z) is the sigmoid of z."""
    return functional.pad(outputs, (1, 0)) if outputs.shape[1] == 1 else outputs


def logits_of(module: nn.Module, X: np.ndarray) -> Tensor:
    """Class logits in float64 on the CPU, without dropout."""
    rows = torch.from_numpy(X).to(next(module.parameters()).device)
    cells = _SCORED_CELLS if rows.is_cpu else _SCORED_CELLS_ON_A_GPU
    module.eval()
    with torch.no_grad():
        # The user's module may squeeze away the first axis of a block of one row.
        blocks = rows.split(max(64, cells // X.shape[1]))
        outputs = torch.cat([module(block).reshape(len(block), -1) for block in blocks])
    return class_logits(outputs).cpu().double()


def class_weights(counts: np.ndarray, rule: str | None) -> np.ndarray:
    """A weight for each class, with a mean of 1 over the rows."""
    power = {"balanced": 1, "sqrt": 0.5, None: 0}[rule]
    weights = np.minimum((counts.max() / np.maximum(counts, 1)) ** power, MAX_WEIGHT)
    return weights * counts.sum() / (weights @ counts)


class Training:
    """A network in training, with its rows on its device. Use it within `devices.using`.

    A step reads its rows and its learning rate through a counter on the device, and never asks the
    device for a value. Every step of one kind therefore queues the same work, which CUDA replays.

    Parameters
    ----------
    network : Network
        The settings.
    X, y : arrays
        The rescaled rows and their class codes.
    classes : int
    checkpoint : Checkpoint, optional
        Where an earlier training with the same arguments stopped.

    Attributes
    ----------
    epochs : int
        How many are done.
    """

    def __init__(
        self,
        network: Network,
        X: np.ndarray,
        y: np.ndarray,
        classes: int,
        checkpoint: Checkpoint | None = None,
    ) -> None:
        self.network, self.classes, self.epochs = network, classes, 0
        self.device = device = find_device(network.device)
        self.rows, self.labels = torch.from_numpy(X).to(device), torch.from_numpy(y).to(device)
        weights = class_weights(np.bincount(y, minlength=classes), network.class_weight)
        self.weights = torch.tensor(weights, dtype=torch.float32, device=device)
        batch = min(network.batch_size, max(SMALLEST_BATCH, len(y) // STEPS_PER_EPOCH))
        self.batches = math.ceil(len(y) / batch)
        size = math.ceil(len(y) / self.batches)
        # The epoch's batches and learning rates, and the place of its next step.
        self._order = self.labels.new_zeros(self.batches, size)
        self._rates = self.weights.new_full((self.batches,), network.learning_rate)
        self._place = self.labels.new_zeros(1)
        self._average: list[Tensor] = []
        self.rng = torch.Generator(device)
        self._modules: list[nn.Module] = []
        self._optimisers: list[Optimiser] = []
        self._graphs = Graphs(self.rng, self._modules) if device.type == "cuda" else None

        # The first weights are drawn on the CPU, and so are the same on every device.
        rng = torch.Generator().manual_seed(network.random_state or 0)
        if checkpoint:
            self.begin(network.build(X.shape[1], classes, rng), rng)
            self.epochs = checkpoint.epochs
            for tensor, array in zip(self._state(), checkpoint.arrays, strict=True):
                tensor.copy_(torch.from_numpy(array))
        else:
            self.begin(network.start(X, classes, rng), rng)

    def begin(self, module: nn.Module, rng: torch.Generator) -> None:
        """Take on the network's module. A subclass adds any others, drawn with `rng`."""
        self.module, self.optimiser = module, self.adopt(module)

    def adopt(self, module: nn.Module) -> Optimiser:
        """Put a module on the device and into the checkpoints, and give its optimiser."""
        place(module, self.rng)
        self._modules.append(module)
        self._optimisers.append(self.make_optimiser(module.parameters()))
        return self._optimisers[-1]

    def make_optimiser(self, parameters: Iterable[nn.Parameter]) -> Optimiser:
        return Adam(parameters, ANNEALED_BETAS if self.network.anneal else (0.9, 0.999))

    def kind_of_step(self, number: int) -> Hashable:
        """What `learn` must know of a step's number in the whole training."""
        return None

    def learn(self, x: Tensor, y: Tensor, rate: Tensor, kind: Hashable) -> None:
        """Learn from one batch."""
        self.optimiser.descend(self.class_loss(self.module(x), y), rate, self.network.clip)

    def class_loss(self, outputs: Tensor, y: Tensor) -> Tensor:
        logits = class_logits(outputs)
        return functional.cross_entropy(logits, y, self.weights, reduction="sum") / len(y)

    def step(self, kind: Hashable) -> None:
        """Learn from the epoch's next batch."""
        batch = self._order.index_select(0, self._place).view(-1)
        rate = self._rates.index_select(0, self._place).view(())
        self._place.add_(1)
        self.learn(self.rows.index_select(0, batch), self.labels.index_select(0, batch), rate, kind)
        if self._average:
            _follow(self._average, self.optimiser.parameters, None)

    def steps(self, until: int) -> Steps[None]:
        """Train up to the end of epoch `until`, and pause after each step."""
        self.module.train()
        while self.epochs < until:
            self._plan_epoch()
            first = self.epochs * self.batches
            for kind in map(self.kind_of_step, range(first, first + self.batches)):
                if self._graphs:
                    self._graphs.take(partial(self.step, kind), kind)
                else:
                    self.step(kind)
                    give_way()  # not on CUDA, where this thread holds the lock on the GPU
                yield
            self.epochs += 1
            # To look at a GPU's weights is to wait for it, and what has diverged stays so.
            if self.rows.is_cpu or self.epochs == until:
                self._check_weights()

    def stage(self, until: int) -> Steps[Checkpoint]:
        """As `steps`, returning the checkpoint from which a later stage goes on.

        Before the last epoch, the module ends with a running average of its weights. While the
        learning rate is high they jitter, and the average foretells the final score far better.
        """
        weights = [
            each.detach() for each in self.optimiser.parameters if until < self.network.epochs
        ]
        self._average = [each.clone() for each in weights]
        yield from self.steps(until)
        checkpoint = Checkpoint(self.epochs, list(map(_copied, self._state())))
        for weight, mean in zip(weights, self._average, strict=True):
            weight.copy_(mean)
        return checkpoint

    def run(self, until: int) -> None:
        """Train up to the end of epoch `until`."""
        finish(self.steps(until))

    def run_with_early_stopping(self, X_valid: np.ndarray, y_valid: np.ndarray) -> None:
        """Stop when the validation loss stops falling, and go back to where it was lowest."""
        least, best_epoch, best = math.inf, 0, self.arrays()
        labels, weights = torch.from_numpy(y_valid), self.weights.cpu().double()
        while self.epochs < min(self.network.epochs, best_epoch + self.network.patience):
            self.run(self.epochs + 1)
            loss = float(functional.cross_entropy(logits_of(self.module, X_valid), labels, weights))
            if loss < least:
                least, best_epoch, best = loss, self.epochs, self.arrays()
        restore(self.module, best)

    def arrays(self) -> dict[str, np.ndarray]:
        """A copy of the weights."""
        return {name: _copied(each) for name, each in self.module.state_dict().items()}

    def close(self) -> None:
        """Free what a GPU holds for its steps."""
        if self._graphs:
            self._graphs.close()

    def _plan_epoch(self) -> None:
        # Seeded anew, so that a checkpoint needs no generator's state.
        seeds = np.random.SeedSequence([self.network.random_state or 0, self.epochs])
        self.rng.manual_seed(int(seeds.generate_state(1)[0]))
        order = torch.randperm(len(self.labels), generator=self.rng, device=self.device)
        # Batches are of one size, so the epoch's first few rows also fill up its last batch.
        self._order.view(-1).copy_(torch.cat([order, order[: self._order.numel() - len(order)]]))
        self._place.zero_()
        if self.network.anneal:
            middles = (torch.arange(self.batches, device=self.device) + 0.5) / self.batches
            shares = annealed((self.epochs + middles) / self.network.epochs)
            self._rates.copy_(self.network.learning_rate * shares)

    def _check_weights(self) -> None:
        if not torch.stack([each.isfinite().all() for each in self.optimiser.parameters]).all():
            raise FloatingPointError("The network diverged. Lower its learning_rate.")

    def _state(self) -> Iterator[Tensor]:
        for module, optimiser in zip(self._modules, self._optimisers, strict=True):
            yield from module.state_dict().values()
            yield from (tensor for each in optimiser.state for tensor in each)


def annealed(progress: Tensor) -> Tensor:
    """The share of the learning rate that applies, as `progress` goes from 0 to 1."""
    return torch.minimum(progress / WARM_UP, (1 - progress) / (1 - WARM_UP))


def place(module: nn.Module, rng: torch.Generator) -> None:
    """Move a module to the device of a generator, from which it then draws."""
    for part in module.to(rng.device).modules():
        if isinstance(part, Drawing):
            part.rng = rng


def restore(module: nn.Module, arrays: dict[str, np.ndarray]) -> nn.Module:
    module.load_state_dict({name: torch.tensor(each) for name, each in arrays.items()})
    return module


def _copied(tensor: Tensor) -> np.ndarray:
    return tensor.to("cpu", copy=True).numpy()
