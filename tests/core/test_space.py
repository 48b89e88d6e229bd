import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metaopt import Bit, Choice, InputError, Integer, Mask, Real, Space

MIXED = {
    "rate": Real(1e-4, 1, log=True),
    "share": Real(0, 1, step=0.25),
    "units": Integer(1, 100, log=True),
    "even": Integer(2, 9, step=2),
    "kernel": Choice(["linear", "poly", None]),
    "degree": Integer(2, 5, when=("kernel", ["poly"])),
    "bias": Bit(),
    "mask": Mask(11),
}


def test_corners_and_centre_decode_to_the_expected_values():
    space = Space(MIXED)
    low, middle, high = space.decode(np.array([[0.0], [0.5], [1.0]]).repeat(space.dim, axis=1))
    assert [low[k] for k in ("rate", "share", "units", "even")] == [1e-4, 0, 1, 2]
    assert [high[k] for k in ("rate", "share", "units", "even")] == [1, 1, 100, 8]
    assert middle["rate"] == pytest.approx(1e-2)
    assert (middle["kernel"], middle["degree"], middle["bias"]) == ("poly", 4, False)
    assert "degree" not in low and "degree" not in high
    assert type(low["units"]) is int and high["bias"] is True


def test_keys_and_encoding_lead_back_to_the_same_candidate():
    space = Space(MIXED)
    x = np.random.default_rng(0).random((200, space.dim))
    snapped = space.snap(x)
    np.testing.assert_array_equal(space.points(space.keys(snapped)), snapped)
    np.testing.assert_array_equal(space.snap(snapped), snapped)
    for candidate in space.decode(x):
        again = space.decode(space.encode(candidate))[0]
        assert again.pop("rate") == pytest.approx(candidate.pop("rate"))
        np.testing.assert_equal(again, candidate)


def test_inactive_and_tidied_variables_do_not_make_new_candidates():
    space = Space(
        {
            "convs": Integer(1, 3),
            "pools": Integer(0, 3),
            "kind": Choice(["max", "mean"], when=("pools", [1, 2, 3])),
        },
        tidy=lambda c: c | {"pools": min(c["pools"], c["convs"])},
    )
    x = np.random.default_rng(0).random((2000, 3))
    assert len(set(space.keys(space.snap(x)))) == space.size == 3 + 5 + 7
    assert all(c["pools"] <= c["convs"] for c in space.decode(x))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_repair_gives_exactly_the_valid_masks(seed):
    rng = np.random.default_rng(seed)
    roles = rng.choice(3, 7, p=[0.7, 0.15, 0.15])
    required, banned = np.flatnonzero(roles == 1), np.flatnonzero(roles == 2)
    least, most = sorted(rng.integers(1, 8, 2).tolist())
    every = np.array(list(itertools.product([False, True], repeat=7)))
    sizes = every.sum(axis=1)
    ok = every[:, required].all(1) & ~every[:, banned].any(1) & (least <= sizes) & (sizes <= most)
    if not ok.any():
        with pytest.raises(InputError, match="No subset"):
            Mask(7, required, banned, least, most)
        return
    space = Space(Mask(7, required, banned, least, most))
    assert space.size == ok.sum()
    assert {m.tobytes() for m in space.decode(every)} == {m.tobytes() for m in every[ok]}
    np.testing.assert_array_equal(space.decode(every[ok]), every[ok])
    np.testing.assert_array_equal(space.decode(every), space.decode(every.astype(float)))


def test_repair_keeps_the_largest_coordinates_and_favours_no_column_in_ties():
    space = Space(Mask(5, most=2))
    assert space.decode(np.array([0.6, 0.9, 0.1, 0.7, 0.8])).tolist() == [[0, 1, 0, 0, 1]]
    masks = np.random.default_rng(0).random((4000, 20)) < 0.5
    shares = Space(Mask(20, most=2)).decode(masks).mean(axis=0)
    assert shares.min() > 0.08 and shares.max() < 0.12


def test_a_condition_may_be_one_value_and_a_set_of_options_has_a_fixed_order():
    space = Space({"kind": Choice({"poly", "p", "rbf"}), "more": Bit(when=("kind", "poly"))})
    points = np.array([[0.1, 1], [0.5, 1], [0.9, 1]])
    assert space.decode(points) == [{"kind": "p"}, {"kind": "poly", "more": True}, {"kind": "rbf"}]


@pytest.mark.parametrize(
    "build",
    [
        lambda: Real(1, 0),
        lambda: Real(0, 1, log=True),
        lambda: Integer(0.5, 2),
        lambda: Choice([]),
        lambda: Mask(3, required=[0], banned=[0]),
        lambda: Mask(3, required=[5]),
        lambda: Mask(3, required=[False, False, True]),
        lambda: Mask(3.5),
        lambda: Real(-1e308, 1e308),
        lambda: Real(1e-300, 1e300, log=True),
        lambda: Real(0, 1, step=1e-30),
        lambda: Integer(0, 2**63),
        lambda: Space([(0, 1)]),
        lambda: Space({"a": Choice(["poly"]), "b": Bit(when=("a", ["ploy"]))}),
        lambda: Space({}),
        lambda: Space({"a": (0, 1)}),
        lambda: Space({"a": Bit(when=("b", [1]))}),
    ],
)
def test_an_impossible_variable_is_refused(build):
    with pytest.raises(InputError):
        build()
