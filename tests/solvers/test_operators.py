"""Operators against worked examples and plain references."""

import numpy as np
import pytest
from scipy import special, stats

from metaopt import operators as ops
from metaopt.core import Choice, Integer, Mask, Real, Space


class Constant:
    """A generator whose uniform draws are all `r`."""

    def __init__(self, r):
        self.r = r

    def random(self, shape):
        return np.full(shape, self.r)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def point(value):
    return np.array([[value]], dtype=float)


def test_transfer_functions_match_their_formulas():
    z = np.linspace(-6, 6, 25)
    for name, slope in zip(ops.S_SHAPED, (2, 1, 1 / 2, 1 / 3), strict=True):
        assert ops.TRANSFERS[name](z) == pytest.approx(special.expit(slope * z))
        assert ops.TRANSFERS[name](0.0) == 0.5
    for name, at_one in zip(ops.V_SHAPED, (0.7899, 0.7616, 0.7071, 0.6391), strict=True):
        assert ops.TRANSFERS[name](np.array([-1, 0, 1])) == pytest.approx([at_one, 0, at_one], 1e-4)
    assert ops.TRANSFERS["s2"](1.0) == pytest.approx(0.7311, abs=1e-4)


def test_s_shaped_sets_a_bit_and_v_shaped_flips_it():
    z, previous = np.array([9.0, 9.0, -9.0, 0.0]), np.array([True, False, True, True])
    assert ops.draw_bits("s2", z, previous, Constant(0.6)).tolist() == [True, True, False, False]
    assert ops.draw_bits("v2", z, previous, Constant(0.6)).tolist() == [False, True, False, True]


def test_a_firefly_at_0_drawn_to_1():
    assert ops.attract(point(0), point(1)) == pytest.approx(0.3679, abs=1e-4)
    moved = ops.attract_to_brighter(np.array([[0.0, 0], [1, 1]]), np.array([1.0, 0.0]))
    assert moved == pytest.approx(np.array([[0.3679] * 2, [1, 1]]), abs=1e-4)


def test_fireflies_follow_each_better_one_worst_first(rng):
    x, fitness = rng.uniform(-1, 1, (9, 4)), np.array([3, 1, np.inf, 1, 0, 5, np.inf, 2, 3])
    expected = x.copy()
    for i in range(9):
        for j in np.argsort(fitness, kind="stable")[::-1]:
            if fitness[j] < fitness[i]:
                gap = x[j] - expected[i]
                expected[i] += np.exp(-0.7 * np.mean(gap**2)) * gap
    assert ops.attract_to_brighter(x, fitness, 0.7) == pytest.approx(expected)


def test_wolves_go_to_their_leaders_mean_when_a_is_0(rng):
    x, leaders = rng.uniform(-1, 1, (2, 3, 5))
    assert ops.encircle(x, leaders, 0, rng) == pytest.approx(np.tile(leaders.mean(axis=0), (3, 1)))
    each = [leader - 1.5 * 0.6 * np.abs(1.6 * leader - x) for leader in leaders]
    assert ops.encircle(x, leaders, 1.5, Constant(0.8)) == pytest.approx(np.mean(each, axis=0))


def test_a_squirrel_glides_from_0_towards_a_half():
    assert ops.glide(point(0), point(0.5), 0.5) == pytest.approx(0.475)


def test_the_metropolis_rule(rng):
    assert (ops.tolerance(2.0, 100_000, rng) >= 2.0).mean() == pytest.approx(0.3679, abs=0.005)
    assert not ops.tolerance(0.0, 100, rng).any()


def test_upper_confidence_scores():
    scores = [ops.upper_confidence(q, m, 10, 0.2) for q, m in [(0.5, 9), (0.3, 1), (0, 0)]]
    assert scores == pytest.approx([0.643, 0.729, np.inf], abs=1e-3)


def test_tournaments_have_the_odds_of_the_best_of_three(rng):
    wins = np.bincount(ops.tournament(np.array([2.0, np.inf, 0.0, 1.0]), 64_000, rng))
    assert wins / 1000 == pytest.approx([7, 1, 37, 19], abs=0.4)


def test_roulette_draws_in_proportion(rng):
    drawn = ops.roulette(np.array([1.0, 3.0, 6.0]), 20_000, rng)
    assert np.bincount(drawn) / 20_000 == pytest.approx([0.1, 0.3, 0.6], abs=0.01)


@pytest.mark.parametrize("population", [2, 4, 6, 30])
def test_partners_are_other_agents_and_distinct_where_they_can_be(population, rng):
    for agent, others in enumerate(ops.partners(population, 5, rng).T):
        assert agent not in others
        assert len(set(others)) == min(5, population - 1)


def test_rivals_win_ties():
    x, fitness = ops.survivors(point(0), np.ones(1), point(1), np.ones(1), 1)
    assert (x.item(), fitness.item()) == (1, 1)


def test_levy_steps_follow_mantegna(rng):
    n, m = rng.standard_normal((2, 5000))
    assert stats.ks_2samp(ops.levy((5000,), rng), 0.006966 * n / abs(m) ** (2 / 3)).pvalue > 0.01


def test_mutation_suits_each_kind_of_gene(rng):
    space = Space({"m": Mask(1), "c": Choice("abcd"), "r": Real(0, 1), "i": Integer(1, 3)})
    bit, choice, real, integer = ops.mutate(
        np.tile([0.9, 0.1, 0.5, 0.5], (4000, 1)), space, 4, rng
    ).T
    assert bit == pytest.approx(0.1)
    assert stats.kstest(choice, "uniform").pvalue > 0.01
    assert stats.kstest(real, stats.norm(0.5, 0.1).cdf).pvalue > 0.01
    assert (abs(integer - 0.5) > 1 / 6).mean() > 0.5


def test_how_many_coordinates_change(rng):
    x = np.zeros((4000, 20))
    assert ops.mutate(x, Space(Mask(20)), 2, rng).sum(axis=1).mean() == pytest.approx(2, abs=0.1)
    assert ops.choose_genes(x.shape, 0, rng, at_least_one=True).sum(axis=1).tolist() == [1] * 4000
    assert (ops.reset(x, rng) != 0).sum(axis=1).tolist() == [1] * 4000
    assert (ops.reset(x, rng, 0.1) != 0).sum() == pytest.approx(400, abs=60)
    perturbed = (ops.perturb(x, rng) != 0).sum(axis=1)
    assert perturbed.min() == 1
    assert perturbed.mean() == pytest.approx(1.95, abs=0.06)
    assert not x.any()


def test_repair_writes_the_decoded_mask_and_leaves_the_rest(rng):
    space = Space({"r": Real(0, 1), "m": Mask(9, required=[0], most=3)})
    u = rng.random((20, 10))
    repaired = ops.repair(u, space)
    assert (repaired[:, 0] == u[:, 0]).all()
    assert (repaired[:, 1:] == [each["m"] for each in space.decode(u)]).all()
