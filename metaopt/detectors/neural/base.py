"""What every network detector shares. Torch is imported only when one is trained or used."""

import ctypes
import sys
from abc import abstractmethod
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from types import ModuleType
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from sklearn.utils._param_validation import StrOptions

from metaopt.core.errors import InputError, import_extra
from metaopt.data.splitting.sampling import sample_rows
from metaopt.detectors.base import BELOW_ONE, COUNT, POSITIVE, MatrixClassifier
from metaopt.detectors.rescaling import Rescaler

if TYPE_CHECKING:
    from torch import Generator, Tensor, nn

    from metaopt.detectors.neural.training import Training

# With fewer validation rows than this, their loss is too noisy to stop by.
FEWEST_VALIDATION_ROWS = 50
_RESCALED_ROWS = 1 << 16


def torch_part(name: str) -> ModuleType:
    """A module of this package that imports torch."""
    return import_extra(f"{__package__}.{name}", "torch")


class Checkpoint(NamedTuple):
    """A training between two epochs: its weights and its optimisers' states.

    It holds nothing of torch's, so the process that steers a search need not import that.
    """

    epochs: int
    arrays: list[np.ndarray]


@dataclass(kw_only=True, repr=False, eq=False)
class Network(MatrixClassifier):
    """A torch network as a scikit-learn classifier.

    Parameters
    ----------
    epochs : int
        The most passes over the rows.
    batch_size : int
        The most rows in a step. A small table gets smaller batches.
    learning_rate : float
    anneal : bool
        Raise the learning rate over the first steps, then lower it to zero at the last epoch.
    patience : int
        Stop after this many epochs without a lower validation loss.
    validation_fraction : float
        The share of the training rows that decides when to stop; 0 trains every epoch on all.
        So does a table where that share is under 50 rows. The best epoch's weights are kept.
    class_weight : "balanced", "sqrt" or None
        Weigh a class by its rarity, by the square root of that, or not at all.
    rescale : bool
        Compress heavy tails and standardise the numbers. Categories are replaced either way.
    device : str
        `auto` is CUDA where there is one. A machine that lacks the device scores on its CPU.
    threads : int
        Torch's CPU threads. The weights depend on their number, so `jobs` does not set it.

    Attributes
    ----------
    weights_ : dict of arrays
    epochs_ : int
        The epochs that were run.
    """

    epochs: int = 30
    batch_size: int = 256
    learning_rate: float = 1e-3
    anneal: bool = False
    patience: int = 5
    validation_fraction: float = 0.1
    class_weight: str | None = "sqrt"
    rescale: bool = True
    device: str = "auto"
    threads: int = 1
    categorical: Any = None
    random_state: int | None = 0

    extra: ClassVar = "torch"
    #: Whether it walks along the row, and so takes a category in few positions.
    sequential: ClassVar[bool] = False
    #: The largest norm of a step's gradient, or 0 for no limit.
    clip: ClassVar[float] = 0
    #: Whether it may use operations that do not repeat on a GPU unless torch is told to.
    any_operations: ClassVar[bool] = False
    _parameter_constraints: ClassVar = {
        **{name: [COUNT] for name in ("epochs", "batch_size", "patience", "threads")},
        **{name: [COUNT] for name in ("units", "rules", "filters")},
        "learning_rate": [POSITIVE],
        "anneal": ["boolean"],
        "rescale": ["boolean"],
        "dropout": [BELOW_ONE],
        "validation_fraction": [BELOW_ONE],
        "class_weight": [StrOptions({"balanced", "sqrt"}), None],
        "device": [str],
    }

    @abstractmethod
    def build(self, width: int, classes: int, rng: "Generator") -> "nn.Module":
        """The untrained module for rows of `width` rescaled inputs."""

    def start(self, X: np.ndarray, classes: int, rng: "Generator") -> "nn.Module":
        """The module as training on `X` begins."""
        return self.build(X.shape[1], classes, rng)

    def training(self, *arguments: Any) -> "Training":
        """A `Training` of it, from that class's further arguments."""
        return torch_part("training").Training(self, *arguments)

    def trains_on_cuda(self) -> bool:
        """On a machine without NVIDIA's driver, this does not import torch."""
        if self.device != "auto":
            return self.device.startswith("cuda")
        try:
            ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
        except OSError:
            return False
        return torch_part("devices").find_device(self.device).type == "cuda"

    @property
    def fits_side_by_side(self) -> bool:
        """Whether several fits gain from a thread each. On a CPU, one fit uses one core."""
        return not self.trains_on_cuda()

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        stopping = np.zeros(len(y), bool)
        held = int(len(y) * self.validation_fraction)
        if held >= FEWEST_VALIDATION_ROWS:
            # Sampling the rows to train on, not those to stop by, keeps rare classes in training.
            stopping[:] = True
            stopping[sample_rows(y, len(y) - held, self.random_state or 0)] = False
        rows, labels = X[~stopping], y[~stopping]
        self.rescaler_ = Rescaler(self.categorical, self.sequential, self.rescale).fit(rows, labels)
        rows, devices = self.rescaler_.transform(rows), torch_part("devices")
        with (
            devices.using(self, devices.find_device(self.device)),
            closing(self.training(rows, labels, len(self.classes_))) as training,
        ):
            try:
                if stopping.any():
                    valid = self.rescaler_.transform(X[stopping]), y[stopping]
                    training.run_with_early_stopping(*valid)
                else:
                    training.run(self.epochs)
            except FloatingPointError as error:
                raise InputError(str(error)) from None
            self.weights_, self.epochs_ = training.arrays(), training.epochs

    def _proba(self, X: np.ndarray) -> np.ndarray:
        blocks = (X[at : at + _RESCALED_ROWS] for at in range(0, len(X), _RESCALED_ROWS))
        return self.logits(map(self.rescaler_.transform, blocks), self.device).softmax(1).numpy()

    def logits(self, blocks: Iterable[np.ndarray], device_name: str) -> "Tensor":
        """The trained network's class logits for blocks of rescaled rows."""
        training, devices = torch_part("training"), torch_part("devices")
        torch = import_extra("torch", "torch")
        try:
            device = devices.find_device(device_name)
        except InputError:  # the device that it was trained on may be another machine's
            device = torch.device("cpu")
        with devices.using(self, device):
            module = self.build(len(self.rescaler_.sources_), len(self.classes_), torch.Generator())
            training.place(training.restore(module, self.weights_), torch.Generator(device))
            return torch.cat([training.logits_of(module, each) for each in blocks])
