"""NiaPy's algorithms as solvers. NiaPy is no dependency: the user installs it."""

import inspect
from typing import Any

from metaopt.solvers.bridges.library import Call, LibraryOptimizer


class Niapy(LibraryOptimizer):
    """Any algorithm of NiaPy, if you have installed it: gwo, or a class such as CuckooSearch.

    In NiaPy 2.7.1, `ParameterFreeBatAlgorithm` needs `population=None`; the other 78 run as named.
    """

    library, size_setting, own_settings = "niapy", "population_size", ("seed",)
    install = "niapy"

    def optimizers(self) -> dict[str, type]:
        algorithms = self.module(".algorithms")
        classes = [
            kind
            for part in (algorithms.basic, algorithms.modified, algorithms.other)
            for _, kind in inspect.getmembers(part, inspect.isclass)
            if issubclass(kind, algorithms.Algorithm)
        ]
        # Where several claim one abbreviation, it means the plainest.
        classes.sort(key=lambda kind: -len(kind.__mro__))
        short = {name.lower(): kind for kind in classes for name in vars(kind).get("Name", ())}
        return short | {kind.__name__.lower(): kind for kind in classes}

    def solve(self, call: Call) -> None:
        members = {"_evaluate": staticmethod(call.function)}
        kind = type("Function", (self.module(".problems").Problem,), members)
        task = self.module(".task").Task(
            kind(len(call.low), call.low, call.high),
            max_evals=call.evaluations,
            max_iters=call.iterations,
        )
        algorithm = self.build(seed=call.seed)
        run_iteration = algorithm.run_iteration

        def marked(*arguments: Any, **state: Any) -> Any:
            call.before_iteration()
            return run_iteration(*arguments, **state)

        algorithm.run_iteration = marked
        algorithm.run(task)
        if algorithm.exception:  # outside the main thread, NiaPy keeps an error to itself
            raise algorithm.exception
