"""check_solver finds each usual fault, and passes sound solvers."""

import random
from dataclasses import dataclass

import numpy as np
import pytest

from metaopt.core import InputError, Solver
from metaopt.testing import centre_bias, check_solver

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@dataclass(frozen=True)
class Stepping(Solver):
    step: object

    def search(self, run):
        x = run.sample(10)
        fitness = yield x
        for _ in run.iterations():
            x = self.step(run.rng, x, fitness)
            fitness = yield x


def drift(rng, x, fitness):
    return np.clip(x[fitness.argmin()] + rng.normal(0, 0.3, x.shape), 0, 1)


def one_point_crossover(rng, x, fitness):
    rng.integers(1, x.shape[1])
    return drift(rng, x, fitness)


def scaled_by_spread(rng, x, fitness):
    ranks = np.unique(fitness, return_inverse=True)[1]
    return rng.random(x.shape) * (ranks / ranks.max())[:, None]


def scaled_by_fitness(rng, x, fitness):
    return rng.random(x.shape) * (fitness / (fitness.max() + 1))[:, None]


def refuse(rng, x, fitness):
    raise InputError("Not this space.")


@pytest.mark.parametrize(
    ("step", "fault", "mend"),
    [
        (lambda rng, x, f: x[0], "the shape", "2-D array"),
        (lambda rng, x, f: x * np.nan, "NaN", "0/0"),
        (lambda rng, x, f: x + 1, "outside", "np.clip"),
        (lambda rng, x, f: np.random.random(x.shape), "global random state", "run.rng"),  # noqa: NPY002
        (lambda rng, x, f: rng.random(x.shape) * random.uniform(1, 1), "global", "run.rng"),
        (lambda rng, x, f: np.random.default_rng().random(x.shape), "different runs", "run.rng"),
        (lambda rng, x, f: x, "never moves", "yield changed points"),
        (one_point_crossover, "one variable", "no cut point"),
        (scaled_by_spread, "tied fitness", "divide by the spread"),
        (scaled_by_fitness, "failed candidates", "np.isfinite"),
        (lambda rng, x, f: x.nothing, "AttributeError", "test_check_solver.py"),
        (refuse, "refuses every space", "Accept bits or reals"),
    ],
)
def test_a_fault_is_named_once_with_its_cure(step, fault, mend):
    with pytest.raises(AssertionError, match="Stepping has 1 fault") as raised:
        check_solver(Stepping(step))
    assert fault in str(raised.value)
    assert mend in str(raised.value)


def test_several_faults_are_listed_together():
    with pytest.raises(AssertionError, match="2 fault"):
        check_solver(Stepping(lambda rng, x, f: x + random.uniform(0, 0)))


@pytest.mark.parametrize("step", [drift, lambda rng, x, f: rng.random(x.shape) > 0.5])
def test_sound_solvers_pass(step):
    check_solver(Stepping(step))


def test_a_solver_that_maximises_or_stops_early_passes_with_a_warning(caplog):
    class Brief(Solver):
        def search(self, run):
            fitness = yield (x := run.sample(10))
            for _ in range(12):
                fitness = yield (x := drift(run.rng, x, fitness))

    check_solver(Stepping(drift))
    assert not caplog.text
    check_solver(Stepping(lambda rng, x, f: drift(rng, x, -f)))
    assert "Lower fitness is better" in caplog.text and "budget" not in caplog.text
    check_solver(Brief())
    assert "130 of a budget of 300" in caplog.text


def test_the_centre_bias_check_takes_one_solver_as_check_solver_does():
    assert len(centre_bias(Stepping(drift), budget=20, runs=1)) == 1
