"""mealpy's optimizers as solvers. mealpy is no dependency: the user installs it."""

import inspect

from metaopt.solvers.bridges.library import Call, LibraryOptimizer


class Mealpy(LibraryOptimizer):
    """Any optimizer of mealpy, if you have installed it: hho, or a class such as L_SHADE.

    In mealpy 3.0.3, `bco` fails, `OriginalGA` and `DS_GWO` never move, and the other 229 run. So
    `ga` is `BaseGA`. `cem` and `ImprovedTLO` need `population=None`.
    """

    library, size_setting, own_settings = "mealpy", "pop_size", ("epoch",)
    # Its own list of requirements would replace NumPy with an old one.
    install = "--no-deps mealpy"

    def optimizers(self) -> dict[str, type]:
        """A family's name, such as hho, means its Base or Original class, or else its first."""
        mealpy = self.module()
        classes = mealpy.get_all_optimizers(verbose=False)
        families: dict[str, type] = {}
        for name, module in inspect.getmembers(mealpy, inspect.ismodule):
            own = {k: v for k, v in vars(module).items() if classes.get(k, ...) is v}
            own = {k: v for k, v in own.items() if v.__module__ == module.__name__}
            if own:
                usual = own.get(f"Base{name}") or own.get(f"Original{name}")  # OriginalGA is empty
                families[name.lower()] = usual or next(iter(own.values()))
        return families | {name.lower(): kind for name, kind in classes.items()}

    def solve(self, call: Call) -> None:
        optimizer = self.build()
        # Given to the constructor, a small number would be refused beside some default settings.
        optimizer.epoch = call.iterations
        evolve = optimizer.evolve

        def marked(epoch: int) -> None:
            call.before_iteration()
            evolve(epoch)

        optimizer.evolve = marked
        bounds = self.module().FloatVar(lb=call.low, ub=call.high)
        problem = {"obj_func": call.function, "bounds": bounds, "minmax": "min", "log_to": None}
        optimizer.solve(problem, seed=call.seed)
