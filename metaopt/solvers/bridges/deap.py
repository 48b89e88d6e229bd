"""A DEAP toolbox as a solver."""

import random
from collections.abc import Sequence
from typing import Any

import numpy as np
from deap import algorithms, base, tools

from metaopt.core import InputError, Run, Steps, checked_count, unknown
from metaopt.solvers.bridges.base import Bridge
from metaopt.solvers.bridges.genes import Genes, finite
from metaopt.solvers.bridges.guest import Guest, draw_seed

_SCHEMES = ("simple", "plus")


# `creator.create` would overwrite the user's classes of the same name.
class _Fitness(base.Fitness):
    weights = (-1.0,)


class _Individual(list):
    def __init__(self, genes: Sequence[Any] = ()) -> None:
        super().__init__(genes)
        self.fitness = _Fitness()


def weighted(objectives: Any, weights: Sequence[float]) -> tuple[float, ...]:
    """DEAP's values for what metaopt minimises: a value that DEAP maximises is 1 - objective."""
    pairs = zip(np.atleast_1d(objectives).tolist(), weights, strict=True)
    return tuple(1 - value if weight > 0 else value for value, weight in pairs)


def check_weights(weights: Sequence[float], objectives: int) -> None:
    if len(weights) not in (1, objectives):
        raise InputError(
            f"The DEAP fitness has {len(weights)} weights, but the problem has {objectives} "
            "objective(s). Give it one weight, or one for each objective."
        )


class Deap(Bridge):
    """A DEAP toolbox; ga is the stock one, with tournaments of three.

    Parameters
    ----------
    toolbox : "ga" or deap.base.Toolbox
        Yours needs `mate`, `mutate`, `select`, and `population` or `individual`. Its `evaluate`
        and `map` are not used. With several weights it is a multi-objective solver.
    population : int
    crossover, mutation : float
        DEAP's `cxpb` and `mutpb`.
    scheme : "simple" or "plus", optional
        "simple" is `eaSimple`, where `select` picks the parents. In "plus", the default for
        several objectives, it picks the survivors among parents and children.
    """

    def __init__(
        self,
        toolbox: Any = "ga",
        population: int = 30,
        crossover: float = 0.5,
        mutation: float = 0.2,
        scheme: str | None = None,
    ) -> None:
        self.toolbox, self.population = toolbox, checked_count("population", population, 2)
        self.crossover, self.mutation = crossover, mutation
        for name, chance in (("crossover", crossover), ("mutation", mutation)):
            if not (isinstance(chance, int | float) and 0 <= chance <= 1):
                raise InputError(f"The {name} must be a chance from 0 to 1, not {chance!r}.")
        if isinstance(toolbox, str) and toolbox != "ga":
            raise unknown("DEAP algorithm", toolbox, ["ga"])
        self.name = "deap:ga" if isinstance(toolbox, str) else "Deap"
        self.weights = _Fitness.weights if isinstance(toolbox, str) else self._own_weights()
        self.multi_objective = len(self.weights) > 1  # type: ignore[misc]
        self.scheme = _SCHEMES[self.multi_objective] if scheme is None else scheme
        if self.scheme not in _SCHEMES:
            raise unknown("DEAP scheme", scheme, _SCHEMES)
        settings = {"crossover": crossover, "mutation": mutation, "scheme": self.scheme}
        super().__init__(toolbox, population=population, weights=self.weights, **settings)

    def search(self, run: Run) -> Steps:
        check_weights(self.weights, run.n_objectives)
        genes, guest = Genes(run.space), Guest(self.name, draw_seed(run))
        stock = isinstance(self.toolbox, str)
        toolbox = _stock_toolbox(genes) if stock else self.toolbox

        def score(changed: list[Any]) -> Steps:
            if not changed:
                yield np.empty((0, genes.count))  # so that the loop can notice a stall
                return
            points = genes.points(changed)
            if stock and genes.binary:  # a tight limit on size would otherwise hide the genes
                points = run.space.snap(points)
                _overwrite(changed, points)
            for individual, fitness in zip(changed, finite((yield points)), strict=True):
                individual.fitness.values = weighted(fitness, self.weights)

        with guest.turn():
            population = _sample(toolbox, self.population)
            genes.points(population)  # refuses the wrong length
            _overwrite(population, genes.of(run.starts))
        yield from score(population)
        for _ in run.iterations():
            with guest.turn():
                pick = toolbox.select if self.scheme == "simple" else random.sample
                parents = pick(population, self.population)
                children = algorithms.varAnd(parents, toolbox, self.crossover, self.mutation)
            new = [each for each in children if not each.fitness.valid]
            yield from score(new)
            if self.scheme == "simple":
                population = children
            else:
                with guest.turn():
                    population = toolbox.select(new + population, self.population)

    def _own_weights(self) -> tuple[float, ...]:
        first = "population" if hasattr(self.toolbox, "population") else "individual"
        for name in (first, "mate", "mutate", "select"):
            if not hasattr(self.toolbox, name):
                raise InputError(f'The DEAP toolbox needs toolbox.register("{name}", ...).')
        with Guest(self.name, 1).turn():
            return tuple(_sample(self.toolbox, 1)[0].fitness.weights)


def _sample(toolbox: Any, n: int) -> list[Any]:
    if hasattr(toolbox, "population"):
        return list(toolbox.population(n=n))
    return [toolbox.individual() for _ in range(n)]


def _overwrite(individuals: list[Any], rows: np.ndarray) -> None:
    for individual, row in zip(individuals, rows.tolist(), strict=False):
        for index, gene in enumerate(row):
            individual[index] = type(individual[index])(gene)


def _stock_toolbox(genes: Genes) -> base.Toolbox:
    toolbox, rate = base.Toolbox(), min(2 / genes.count, 0.5)
    toolbox.register("select", tools.selTournament, tournsize=3)
    if genes.binary:
        toolbox.register("gene", random.randint, 0, 1)
        toolbox.register("mutate", tools.mutFlipBit, indpb=rate)
        toolbox.register("mate", tools.cxTwoPoint if genes.count > 1 else lambda a, b: (a, b))
    else:
        bounds = {"eta": 10, "low": genes.low, "up": genes.high}
        toolbox.register("gene", random.uniform, genes.low, genes.high)
        toolbox.register("mutate", tools.mutPolynomialBounded, indpb=rate, **bounds)
        toolbox.register("mate", tools.cxSimulatedBinaryBounded, **bounds)
    toolbox.register("individual", tools.initRepeat, _Individual, toolbox.gene, genes.count)
    return toolbox
