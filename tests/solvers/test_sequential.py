"""Sequential and exhaustive searches against scikit-learn and brute force."""

import itertools

import numpy as np
import pytest
from sklearn.datasets import make_regression
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score

from metaopt.core import Choice, FunctionProblem, InputError, Integer, Mask, Real, minimize

SEARCHES = ["forward", "backward", "floating", "exhaustive"]


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_the_path_is_scikit_learns(direction):
    X, y = make_regression(40, 6, n_informative=6, effective_rank=3, noise=8, random_state=0)
    model = LinearRegression()
    problem = FunctionProblem(lambda m: -cross_val_score(model, X[:, m], y, cv=2).mean(), Mask(6))
    result = minimize(problem, direction)
    ours = next(mask for mask in result.candidates(result.ranked) if mask.sum() == 3)
    oracle = SequentialFeatureSelector(model, n_features_to_select=3, direction=direction, cv=2)
    assert ours.tolist() == oracle.fit(X, y).get_support().tolist()


def test_floating_takes_back_a_feature_that_forward_is_stuck_with():
    scores = {(0,): 5, (0, 1): 4, (0, 1, 2): 3, (1, 2): 2, (1, 2, 3): 1}
    problem = FunctionProblem(lambda m: scores.get(tuple(np.flatnonzero(m)), 9), Mask(6, most=3))
    assert [minimize(problem, name).fitness for name in ("forward", "floating")] == [3, 1]


@pytest.mark.parametrize("name", SEARCHES)
def test_an_additive_fitness_is_solved_under_any_constraints(name):
    rng = np.random.default_rng(0)
    everything = np.array(list(itertools.product([False, True], repeat=7)))
    for seed in range(60):
        weights, order = rng.normal(size=7), rng.permutation(7)
        required, banned = order[: rng.integers(3)], order[7 - rng.integers(3) :]
        least = int(rng.integers(6))
        most = int(rng.integers(max(least, len(required), 1), 8))
        sizes = everything.sum(axis=1)
        valid = everything[:, required].all(axis=1) & ~everything[:, banned].any(axis=1)
        valid &= (least <= sizes) & (sizes <= most)
        problem = FunctionProblem(weights.dot, Mask(7, required, banned, least, most))
        result = minimize(problem, name, seed=seed)
        assert result.fitness == pytest.approx((everything[valid] @ weights).min())
        if name == "exhaustive":
            assert result.evaluations == result.distinct == valid.sum()


def test_a_step_over_many_features_is_one_iteration():
    problem = FunctionProblem(lambda m: -m[:, [5, 590]].sum(axis=1), Mask(600), vectorized=True)
    result = minimize(problem, "forward", iterations=2)
    assert np.flatnonzero(result.best).tolist() == [5, 590]
    assert result.evaluations == 600 + 599


def test_exhaustive_lists_conditional_spaces_and_small_subsets_of_wide_masks():
    space = {"kind": Choice("ab"), "degree": Integer(2, 5, when=("kind", ["b"]))}
    result = minimize(FunctionProblem(lambda c: -c.get("degree", 0), space), "exhaustive")
    assert (result.best, result.evaluations) == ({"kind": "b", "degree": 5}, 5)
    assert minimize(FunctionProblem(np.sum, Mask(41, most=2)), "exhaustive").distinct == 41 + 820


def test_exhaustive_refuses_a_large_space_and_warns_of_a_short_budget(caplog):
    with pytest.raises(InputError, match="Limit the number of features"):
        minimize(FunctionProblem(np.sum, Mask(41)), "exhaustive")
    minimize(FunctionProblem(np.sum, Mask(8)), "exhaustive", budget=55)
    assert "255 candidates" in caplog.text


@pytest.mark.parametrize("name", SEARCHES)
def test_reals_are_refused(name):
    with pytest.raises(InputError, match=name):
        minimize(FunctionProblem(abs, Real(0, 1)), name)
