"""What mealpy and NiaPy share: optimizers by name that own their loop and plan in iterations."""

import contextlib
import inspect
import math
from abc import abstractmethod
from collections.abc import Callable
from types import ModuleType
from typing import Any, ClassVar, NamedTuple

import numpy as np

from metaopt.core import (
    DEFAULT_BUDGET,
    InputError,
    Run,
    Steps,
    checked_count,
    import_extra,
    unknown,
)
from metaopt.solvers.bridges.base import Bridge, check_names
from metaopt.solvers.bridges.genes import Genes
from metaopt.solvers.bridges.guest import draw_seed
from metaopt.solvers.bridges.relay import Relay

_TRIAL_ITERATIONS = 10
_TRIAL_EVALUATIONS = 5000


class _TrialOver(Exception):
    pass


class Call(NamedTuple):
    """One run of a library's optimizer."""

    function: Callable[[np.ndarray], float]
    low: np.ndarray
    high: np.ndarray
    iterations: int
    evaluations: int
    seed: int
    before_iteration: Callable[[], None]


class LibraryOptimizer(Bridge):
    """An optimizer of a library that the user has installed, by its name or as an object.

    Many schedule their moves by the share of iterations done, and an iteration may cost any number
    of evaluations. So a trial on a bowl first finds how many iterations the budget buys.
    """

    library: ClassVar[str]
    install: ClassVar[str]
    """What follows `pip install` to get it."""
    size_setting: ClassVar[str]
    """What the library calls the population."""
    own_settings: ClassVar[tuple[str, ...]]
    """The library's settings that follow from the seed and the limits."""

    def __init__(self, optimizer: Any, population: int | None = 30, **settings: Any) -> None:
        if isinstance(optimizer, str):
            known = self.optimizers()
            if optimizer.lower() not in known:
                raise unknown(f"{self.library} optimizer", optimizer, known)
            self.kind = known[optimizer.lower()]
        else:
            self.kind, size = type(optimizer), self.size_setting
            taken = inspect.signature(self.kind).parameters.keys() - self.own_settings
            own = {key: each for key, each in optimizer.get_parameters().items() if key in taken}
            settings = own | {size: getattr(optimizer, size)} | settings
        population = settings.pop(self.size_setting, population)
        self.population = None if population is None else checked_count("population", population, 1)
        self.settings = settings
        for key in settings.keys() & self.own_settings:
            raise InputError(f"{self.name} gets its {key} from the seed and the limits.")
        check_names(self.name, self.kind, settings)
        try:
            self.build()
        except (ValueError, TypeError) as error:
            raise InputError(
                f"{self.name} refuses its settings, at population={population}: {error} "
                "(population=none leaves that to the library)"
            ) from error
        super().__init__(self.kind, population=self.population, **settings)

    def build(self, **more: Any) -> Any:
        size = {self.size_setting: self.population} if self.population else {}
        return self.kind(**size, **self.settings, **more)

    @property
    def name(self) -> str:
        return f"{self.library}:{self.kind.__name__}"

    @abstractmethod
    def optimizers(self) -> dict[str, type]:
        """The library's classes, by each of their names in lower case."""

    @abstractmethod
    def solve(self, call: Call) -> None:
        """Build the optimizer, and let it minimise the function."""

    def module(self, name: str = "") -> ModuleType:
        return import_extra(self.library + name, self.install)

    def search(self, run: Run) -> Steps:
        genes, relay = Genes(run.space), Relay(run)
        low, high = np.full(genes.count, genes.low), np.full(genes.count, genes.high)
        costs: list[float] = []

        def function(x: np.ndarray) -> float:
            points = genes.points(x)
            if (lost := np.isnan(points)).any():  # some divide 0 by 0 where fitnesses tie
                points[lost] = run.rng.random(lost.sum())
            return float(relay.score(points)[0])

        def optimize() -> None:
            if run.iteration == run.max_iterations:
                return
            call = Call(function, low, high, 0, 0, draw_seed(run), relay.next_iteration)
            with np.errstate(all="ignore"):
                first, each = costs[:] = costs or self._costs(call)
                iterations = (run.max_iterations or math.inf) - run.iteration
                if run.budget or not run.max_iterations:
                    whole = run.budget or DEFAULT_BUDGET
                    left = whole - run.evaluations % whole
                    iterations = min(iterations, (left - first) / each)
                else:
                    left = math.ceil(first + each * iterations)
                self.solve(
                    call._replace(iterations=max(math.ceil(iterations), 2), evaluations=left)
                )

        yield from relay.steps(self.name, optimize)

    def _costs(self, call: Call) -> tuple[float, float]:
        """The evaluations of the first population, and the mean of an iteration's."""
        lowest, calls = call.low + 0.3 * (call.high - call.low), 0
        starts: list[int] = []

        def bowl(x: np.ndarray) -> float:
            nonlocal calls
            calls += 1
            if calls > _TRIAL_EVALUATIONS:
                raise _TrialOver
            return 1 + float(np.nansum((np.clip(x, call.low, call.high) - lowest) ** 2))

        trial = call._replace(function=bowl, iterations=_TRIAL_ITERATIONS, evaluations=10**9)
        with contextlib.suppress(_TrialOver):
            self.solve(trial._replace(before_iteration=lambda: starts.append(calls)))
        starts = starts or [0]
        if calls == starts[0]:  # started again and again, it would pass for a rival
            raise InputError(f"{self.name} proposes nothing after its first population.")
        return starts[0], max((calls - starts[0]) / len(starts), 1)
