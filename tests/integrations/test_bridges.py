"""Other libraries' algorithms as solvers."""

import contextlib
import gc
import logging
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import numpy as np
import optuna
import pytest
from pymoo.algorithms.moo.mopso_cd import MOPSO_CD
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.core.mixed import MixedVariableGA
from pymoo.core.mutation import Mutation
from scipy import optimize

import metaopt
from metaopt import Choice, FunctionProblem, InputError, Integer, Mask, Real, SolverError
from metaopt.core import Search, make_solver, minimize
from metaopt.solvers.bridges import Deap, adapt
from metaopt.solvers.bridges.pymoo import ALGORITHMS
from metaopt.testing import check_solver

pytestmark = pytest.mark.filterwarnings("error")

MIXED = {
    "mask": Mask(3),
    "kind": Choice(["a", (1, 2), None]),
    "n": Integer(1, 20, log=True, when=("kind", ["a"])),
    "share": Real(0, 1, step=0.3),
    "rate": Real(1e-3, 1, log=True),
}


@adapt
def evolution(job):
    """SciPy's, drawing from NumPy's global generator."""
    optimize.differential_evolution(job.function, job.bounds, x0=job.x0, popsize=2)


class Noise(Mutation):
    def _do(self, problem, X, **kwargs):
        return np.clip(X + np.random.normal(0, 0.3, X.shape), problem.xl, problem.xu)  # noqa: NPY002


SOLVERS = {
    "pymoo": "pymoo:ga(population=8)",
    "pymoo-cmaes": "pymoo:cmaes(population=8)",
    "pymoo-global-operator": GA(pop_size=8, mutation=Noise()),
    "pymoo-mixed": MixedVariableGA(pop_size=8),
    "pymoo-scoring-in-setup": MOPSO_CD(pop_size=8),
    "nsga2": "nsga2(population=8)",
    "optuna": "optuna:tpe(population=8)",
    "optuna-unseeded": optuna.samplers.NSGAIISampler(population_size=8),
    "deap": "deap:ga(population=8)",
    "adapter": evolution,
}
each_solver = pytest.mark.parametrize("solver", SOLVERS.values(), ids=SOLVERS)


def bowl(space, calls=None, **options):
    space = metaopt.Space(space)

    def score(candidate):
        point = space.encode(candidate)
        if calls is not None:
            calls.append(point)
        return np.inf if point[1] > 0.8 else ((point - 0.3) ** 2).sum()

    return FunctionProblem(score, space, **options)


def keys(result):
    return [record.key for record in result.records]


def global_state():
    numpy = np.random.get_state()  # noqa: NPY002
    log = logging.getLogger("optuna.storages._in_memory")
    return random.getstate(), numpy[1].tolist(), numpy[2], log.getEffectiveLevel(), [*log.filters]


@each_solver
def test_it_keeps_the_budget_on_any_space_and_leaves_nothing_behind(solver, monkeypatch):
    logged = []
    listener = logging.Handler()
    listener.emit = logged.append
    monkeypatch.setattr(logging.getLogger("optuna"), "handlers", [listener])
    state, threads = global_state(), set(threading.enumerate())
    for space, budget in [
        (Mask(12), 27),
        (Real(-2, 3, size=3), 27),
        (MIXED, 27),
        (Real(0, 1, size=2), 4),
    ]:
        calls = []
        result = minimize(bowl(space, calls), solver, budget=budget, seed=1)
        assert len(calls) == result.distinct <= result.evaluations == budget
    assert global_state() == state and not logged
    assert set(threading.enumerate()) <= threads


@each_solver
def test_a_seed_repeats_beside_other_searches_and_after_pickling(solver):
    problem, solver = bowl(Real(-2, 3, size=3)), make_solver(solver)
    copy = cloudpickle.loads(cloudpickle.dumps(solver))
    alone = [keys(minimize(problem, solver, budget=30, seed=seed)) for seed in range(3)]
    with ThreadPoolExecutor(3) as pool:
        together = pool.map(lambda s: keys(minimize(problem, copy, budget=30, seed=s)), range(3))
    assert list(together) == alone
    assert alone[0] != alone[1]
    assert repr(copy) == repr(solver) and "0x" not in repr(solver)


@each_solver
def test_it_resumes_by_replay(solver, tmp_path):
    calls = []
    problem = bowl(Real(-2, 3, size=3), calls)

    def stop_early(search):
        if search.run.evaluations >= 12:
            search.stop()

    first = metaopt.minimize(problem, solver, budget=40, out=tmp_path, callback=stop_early)
    resumed = metaopt.minimize(problem, solver, budget=40, out=tmp_path)
    assert first.evaluations < 40 and len(calls) == resumed.distinct + 1
    assert keys(resumed) == keys(minimize(problem, solver, budget=40))


@pytest.mark.parametrize("solver", ["pymoo:ga", "optuna:random", "deap:ga", evolution])
def test_iterations_are_whole_populations_and_the_first_holds_the_start(solver):
    problem = bowl(Real(0, 10, size=3), starts=[np.array([3.0, 3.0, 3.0])])
    result = minimize(problem, make_solver(solver, population=10), iterations=2)
    assert result.stopped_by == "iterations" and result.fitness == pytest.approx(0)
    assert result.trace["iteration"].unique().tolist() == [0, 1, 2]
    assert (result.trace["iteration"] == 0).sum() == 10


@pytest.mark.parametrize("solver", ["pymoo:ga", "deap:ga", evolution])
def test_it_has_none_of_the_usual_faults(solver):
    check_solver(solver)


@pytest.mark.parametrize("name", ALGORITHMS)
def test_every_named_pymoo_algorithm_repeats_on_ties(name):
    for space in (Mask(12), Real(0, 1, size=4)):
        problem = FunctionProblem(lambda x: (x[0] > 0.5, x[1] < 0.5), space, objectives="ab")
        one, two = (minimize(problem, f"pymoo:{name}(population=8)", budget=40) for _ in "ab")
        assert keys(one) == keys(two) and one.evaluations == 40


def test_nsga2_finds_a_known_front():
    problem = FunctionProblem(
        lambda mask: (4 - mask[:4].sum(), mask.sum()), Mask(12), objectives=("missing", "size")
    )
    front = minimize(problem, "nsga2", budget=900).front
    assert front[["missing", "size"]].to_numpy().tolist() == [[0, 4], [1, 3], [2, 2], [3, 1]]


@pytest.mark.parametrize("weights", [(1.0,), (-1.0,)])
def test_a_toolbox_improves_whichever_way_it_is_weighted(weights, make_toolbox, alternating):
    solver = cloudpickle.loads(cloudpickle.dumps(make_solver(make_toolbox(12, weights))))
    assert minimize(alternating, solver, budget=400).trace["fitness"].tail(50).mean() < 0.15


def test_a_toolbox_with_two_weights_is_multi_objective(make_toolbox, selection, alternating):
    solver = Deap(make_toolbox(9, (1.0, -1.0)), population=12)
    assert selection.columns(minimize(selection, solver, budget=200).best)[:2] == ["a", "b"]
    with pytest.raises(InputError, match="2 weights, but the problem has 1"):
        minimize(alternating, solver)


def test_the_repr_follows_an_objects_settings(make_toolbox):
    for build in (
        lambda n: GA(pop_size=8, n_offsprings=n),
        lambda n: optuna.samplers.TPESampler(n_startup_trials=n),
        lambda n: make_toolbox(9, rate=1 / n),
        lambda n: adapt(lambda job: job.function(job.x0 / n)),
    ):
        first, same, other = (repr(make_solver(build(n))) for n in (4, 4, 5))
        assert first == same != other


def test_an_optimizer_that_ends_early_is_restarted_until_it_finds_nothing_new():
    problem = bowl(Real(0, 1, size=2))
    assert minimize(problem, adapt(lambda job: job.function(job.x0)), budget=20).distinct == 20
    stuck = minimize(problem, adapt(lambda job: job.function(job.low)), budget=20)
    assert (stuck.evaluations, stuck.stopped_by) == (2, "solver finished")


def test_an_optimizer_cannot_swallow_the_end_or_outlive_its_search():
    @adapt
    def stubborn(job):
        while True:
            with contextlib.suppress(Exception):
                job.function([[random.random(), 0.5] for _ in range(3)])

    threads = set(threading.enumerate())
    assert minimize(bowl(Real(0, 1, size=2)), stubborn, budget=10).evaluations == 10
    Search(Real(0, 1, size=2), stubborn).ask()
    gc.collect()
    assert set(threading.enumerate()) <= threads


def test_an_error_shows_the_users_line():
    @adapt
    def broken(job):
        job.function(job.x0)
        np.stack([job.x0, job.x0[:1]])

    with pytest.raises(SolverError, match=r"test_bridges.py.*\n\s+np.stack"):
        minimize(bowl(Real(0, 1, size=2)), broken)


@pytest.mark.parametrize(
    ("solver", "message"),
    [
        ("pymoo:gaa", "Did you mean 'ga'"),
        ("pymoo:ga(n_offspring=3)", "Did you mean 'n_offsprings'"),
        ("pymoo:ga(population=1)", "at least 2"),
        ("pymoo:moead", "two or more objectives"),
        ("optuna:tpe(startup_trials=3)", "n_startup_trials"),
        ("optuna:qmc(qmc_type=grid)", "refuses its settings"),
        ("deap:pso", "Unknown DEAP algorithm"),
        ("deap:ga(mutation=2)", "from 0 to 1"),
    ],
)
def test_mistakes_are_explained(solver, message, alternating):
    with pytest.raises(InputError, match=message):
        minimize(alternating, solver)


def test_a_toolbox_of_the_wrong_length_is_explained(make_toolbox, alternating):
    with pytest.raises(InputError, match="Give each candidate 12 genes"):
        minimize(alternating, make_toolbox(5))
