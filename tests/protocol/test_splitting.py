from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import KFold
from sklearn.tree import DecisionTreeClassifier

from metaopt.core.errors import InputError
from metaopt.data import folds, given, holdout, outer_folds, resolve_folds, sample, sample_rows
from metaopt.data.splitting.folds import inner_folds
from metaopt.data.splitting.repeats import Repeats, seen_in
from metaopt.data.synthetic import synthetic_traffic


def row_set(*columns):
    return set(map(tuple, np.column_stack(columns)))


def origins(data):
    return data.identifiers["row"].tolist()


@pytest.mark.parametrize("seed", range(3))
def test_repeats_are_what_pandas_calls_duplicates(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.choice([0.0, -0.0, 1, -1, np.nan], (3000, 4)), columns=list("abcd"))
    X["i"] = rng.integers(2, size=3000, dtype=np.int8)
    X["p"] = pd.Categorical(rng.choice(["tcp", "udp", None], 3000))
    y = rng.integers(2, size=3000)
    expected = np.flatnonzero(~X.assign(y=y).duplicated())
    np.testing.assert_array_equal(Repeats(X, y).distinct, expected)


def test_equal_rows_are_found_across_types_codes_and_column_order():
    train = pd.DataFrame({"a": np.float32([0.1, 2]), "i": [1, 2], "p": pd.Categorical(["u", "t"])})
    test = pd.DataFrame({"p": pd.Categorical(["u", "u"]), "i": [1.0, 2.0], "a": [0.1, 2]})
    assert seen_in(train, test).tolist() == [True, False]


@pytest.mark.parametrize("seed", range(4))
def test_a_holdout_keeps_every_copy_and_equal_rows_together(dataset, repeated, seed):
    X, y = repeated(seed)
    split = holdout(dataset(X, y), seed=seed)
    distinct = row_set(X, y)
    assert sorted(origins(split.train) + origins(split.test)) == list(range(len(y)))
    assert not row_set(split.train.X) & row_set(split.test.X)
    assert len(row_set(split.test.X, split.test.y)) / len(distinct) == pytest.approx(0.2, abs=0.015)
    assert f"{len(X) - len(distinct)} of {len(X)} rows" in split.notes[0]


@pytest.mark.parametrize("cv", [3, 0.25])
def test_inner_folds_follow_the_same_rule(repeated, cv):
    X, y = repeated()
    pairs = resolve_folds(X, y, cv)
    for train, valid in pairs:
        assert not row_set(X[train]) & row_set(X[valid])
        assert sorted([*train, *valid]) == list(range(len(y)))
        share = len(row_set(X[valid], y[valid])) / len(row_set(X, y))
        assert share == pytest.approx(1 / 3 if cv == 3 else cv, abs=0.015)
    scored = np.concatenate([valid for _, valid in pairs])
    assert len(set(scored)) == len(scored)


def test_a_frequent_row_always_trains_and_each_fold_scores_its_share_of_it(dataset):
    x = np.r_[np.arange(600), np.full(900, 601)]
    y = x % 2
    for seed in range(20):
        assert (holdout(dataset(x[:, None], y), seed=seed).train.X["x0"] == 601).sum() == 900
    made = inner_folds(x[:, None], y, 3)
    for (_, valid), (fitted, scored) in zip(made.pairs, made.scored, strict=True):
        assert 601 not in x[valid]
        assert (x[scored] == 601).sum() == pytest.approx(300, abs=1)
        assert sorted([*fitted, *scored]) == list(range(1500))


def test_a_class_of_frequent_rows_alone_is_still_tested(dataset):
    x = np.repeat(np.arange(16), 50)
    split = holdout(dataset(x[:, None], x % 2))
    assert set(split.test.y) == {0, 1}
    assert not row_set(split.train.X) & row_set(split.test.X)


@pytest.mark.parametrize("first_attack", [0, 500, 940])
@pytest.mark.parametrize("cv", [2, 3, 0.2])
def test_folds_by_time_validate_on_later_rows_however_late_attacks_begin(first_attack, cv):
    times = np.random.default_rng(0).permutation(1000)
    y = (times >= first_attack) & (times % 3 == 0)
    for train, valid in resolve_folds(times[:, None], y, cv, times=times // 4):
        assert times[train].max() // 4 < times[valid].min() // 4
        assert set(y[train]) == {False, True}


def test_keeping_duplicates_splits_every_row_and_reports_the_overlap(dataset, repeated):
    split = holdout(dataset(*repeated()), duplicates="keep")
    assert (len(split.train), len(split.test), split.duplicates) == (720, 180, "keep")
    trained = row_set(split.train.X)
    seen = sum(tuple(row) in trained for row in split.test.X.to_numpy())
    assert any(note.startswith(f"{seen} of 180 test rows") for note in split.notes)


@pytest.mark.parametrize(("columns", "noise"), [(5, 0.15), (8, 0.05), (8, 0.15)])
def test_few_valued_columns_with_noisy_labels_yield_their_planted_pair(dataset, columns, noise):
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(2000, columns))
    train = holdout(dataset(X, (X[:, 1] ^ X[:, 3]) ^ (rng.random(2000) < noise))).train
    X, y = train.X.to_numpy(), train.y
    pairs = folds(X, y)

    def score(chosen):
        part = X[:, chosen]
        return sum(
            balanced_accuracy_score(
                y[b], DecisionTreeClassifier().fit(part[a], y[a]).predict(part[b])
            )
            for a, b in pairs
        )

    assert max(combinations(range(5), 2), key=score) == (1, 3)


def test_repeats_that_are_signal_stay(dataset):
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(1000, 4))
    y = X[:, 0] ^ (rng.random(1000) < 0.2)
    split = holdout(dataset(X, y))
    assert (len(split.train), len(split.test), split.duplicates) == (800, 200, "keep")
    assert "signal" in split.notes[0]
    assert sum(len(valid) for _, valid in folds(X, y)) == 1000


@pytest.mark.parametrize(("mixed", "apart"), [(4, True), (5, False)])
def test_repeats_are_signal_once_most_distinct_rows_conflict(mixed, apart):
    x = np.arange(48) % 12
    y = (x % 2) ^ (np.arange(48) < mixed)  # 8 of 16 distinct rows conflict, or 10 of 17
    assert all(not set(x[a]) & set(x[b]) for a, b in folds(x[:, None], y)) == apart


def test_each_attack_type_gets_its_share_and_a_lone_one_is_trained_on(dataset):
    counts = {"normal": 500, "dos": 400, "probe": 50, "r2l": 10, "u2r": 5, "spy": 1}
    types = np.repeat(list(counts), list(counts.values()))
    data = dataset(np.arange(len(types))[:, None], (types != "normal").astype(int), types=types)
    for seed in range(10):
        tested = holdout(data, seed=seed).test.attack_types.value_counts().to_dict()
        assert tested == {name: count // 5 for name, count in counts.items()}


def test_a_lone_attack_type_is_trained_on_although_its_row_is_also_of_another(dataset):
    types = ["normal"] * 5 + ["dos"] * 5 + ["worm"]
    data = dataset(np.r_[0:10, 9][:, None], [0] * 5 + [1] * 6, types=types)
    assert all({9, 10} <= set(origins(holdout(data, seed=seed).train)) for seed in range(20))


def test_a_seed_fixes_the_split(dataset, repeated):
    data = dataset(*repeated())
    first, again, other = (origins(holdout(data, seed=seed).test) for seed in (1, 1, 2))
    assert first == again != other


def test_outer_folds_test_each_row_once_but_the_frequent_one(dataset, repeated):
    X, y = repeated()
    tested = [row for split in outer_folds(dataset(X, y), 4) for row in origins(split.test)]
    copies = pd.Series(X[:, 0]).groupby(X[:, 0]).transform("size")
    assert sorted(tested) == np.flatnonzero(copies < 100).tolist()


def test_a_split_by_time_tests_on_later_rows_and_counts_what_it_drops(dataset, repeated):
    X, y = repeated()
    time = np.random.default_rng(0).integers(200, size=len(y)).astype(float)
    time[:20] = np.nan
    X[:5] += 1
    data = dataset(X, y, time=time)
    split = holdout(data, by="time")
    for each in (split, *outer_folds(data, 3, by="time")):
        assert each.train.time.max() < each.test.time.min()
        assert not row_set(each.train.X) & row_set(each.test.X)
    dropped = [int(note.split()[0]) for note in split.notes if "left out" in note]
    assert len(dropped) == 2
    assert len(split.train) + len(split.test) + sum(dropped) == len(y)


@pytest.mark.parametrize("hosts", [12, 5000])
def test_a_split_by_group_keeps_groups_apart_in_inner_folds_too(dataset, hosts):
    rng = np.random.default_rng(0)
    host = rng.integers(hosts, size=9000)
    data = dataset(rng.integers(200, size=(9000, 2)), (host % 3 == 0).astype(int), Host=host)
    split = holdout(data, by="group:host_")  # names match in any case and punctuation
    train_hosts = split.train.identifiers["Host"].to_numpy()
    assert not set(train_hosts) & set(split.test.identifiers["Host"])
    assert not row_set(split.train.X) & row_set(split.test.X)
    assert 0.15 < len(split.test) / (len(split.train) + len(split.test)) < 0.28
    for train, valid in folds(split.train.X, split.train.y, groups=split.groups):
        assert not set(train_hosts[train]) & set(train_hosts[valid])
        assert set(split.train.y[valid]) == {0, 1}


def test_two_attacking_hosts_go_to_different_sides(dataset):
    host = np.arange(200) % 10
    data = dataset(np.arange(200)[:, None], (host < 2).astype(int), host=host)
    for seed in range(10):
        assert set(holdout(data, by="group:host", seed=seed).test.y) == {0, 1}


def test_a_given_test_set_is_used_as_it_is_and_never_shapes_training(dataset, repeated):
    X, y = repeated()
    train = dataset(X, y)
    overlapping = dataset(np.vstack([X[:30], X[:30], X[:40] + 1]), y[:100])
    split, other = given(train, overlapping), given(train, dataset(X + 5, 1 - y))
    assert split.test is overlapping
    assert origins(split.train) == origins(other.train)
    assert len(split.train) == len(y)
    assert any(note.startswith("60 of 100 test rows") for note in split.notes)


def test_given_folds_are_used_as_they_are_and_their_overlap_is_reported(repeated, caplog):
    X, y = repeated()
    expected = list(KFold(3).split(X))
    masks = [tuple(np.isin(np.arange(len(y)), side) for side in pair) for pair in expected]
    for cv in (KFold(3), expected, iter(expected), masks):
        np.testing.assert_equal(resolve_folds(X, y, cv), expected)
    seen = sum(np.isin(X[valid, 0], X[train, 0]).sum() for train, valid in expected)
    assert f"{seen} of 900 validation rows" in caplog.text


def test_classes_with_fewer_rows_than_folds_work():
    y = np.array(["normal"] * 20 + ["dos"] * 2 + ["spy"])
    pairs = folds(np.arange(23)[:, None], y, 5)
    assert sorted(np.concatenate([valid for _, valid in pairs])) == list(range(23))
    assert all("dos" in y[train] for train, _ in pairs)


@pytest.mark.parametrize(
    ("y", "cv", "message"),
    [
        ([0] * 6, 3, "only one class"),
        ([0] * 5 + [1], 3, "no training row of class '1', which has 1 distinct row"),
        ([0, 1] * 3, 7, "7 folds need at least 7 rows"),
        ([0, 1] * 3, 1, "2 or more"),
        ([0, 1] * 3, 1.5, "between 0 and 1"),
        ([0, 1] * 3, "three", "cv must be"),
        ([0, 1] * 3, [], "no folds"),
        ([0, 1] * 3, [([0, 1], [6])], "from 0 to 5"),
        ([0, 1] * 3, KFold(9), "cannot split"),
        ([0, 1] * 2, 2, "one label for each of the 6 rows"),
        ([0, 1, 0, 1, 0, np.nan], 2, "no label"),
    ],
)
def test_impossible_folds_say_why(y, cv, message):
    with pytest.raises(InputError, match=message):
        resolve_folds(np.arange(6)[:, None], y, cv)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "tme"}, "Did you mean 'time'"),
        ({"by": "time"}, "timestamp column"),
        ({"by": "group:hots"}, "Did you mean 'host'"),
        ({"by": "group:host"}, "at least 2 groups"),
        ({"duplicates": "kep"}, "Did you mean 'keep'"),
        ({"test_size": 20}, "between 0 and 1"),
        ({"seed": -1}, "seed"),
    ],
)
def test_impossible_holdouts_say_why(dataset, options, message):
    with pytest.raises(InputError, match=message):
        holdout(dataset(np.arange(10)[:, None], [0, 1] * 5, host="a"), **options)


def test_a_table_of_two_distinct_rows_names_the_option_that_helps(dataset):
    y = np.array([0, 1] * 20)
    with pytest.raises(InputError, match="--duplicates keep"):
        holdout(dataset(y[:, None], y))


@pytest.mark.parametrize("seed", range(20))
def test_a_sample_has_the_size_asked_for_and_every_label(seed):
    rng = np.random.default_rng(seed)
    y = rng.geometric(0.5, rng.integers(30, 500))
    n = int(rng.integers(len(set(y)), len(y)))
    rows = sample_rows(y, n, seed)
    assert len(rows) == n
    assert (np.diff(rows) > 0).all()
    assert set(y[rows]) == set(y)


def test_a_sample_is_proportional_but_keeps_rare_attacks():
    data = synthetic_traffic(4000, features=8)
    small = sample(data, 400, 0)
    counts = small.attack_types.value_counts()
    assert counts["worm"] == 10
    assert counts["benign"] == pytest.approx(240, abs=20)
    assert "3,600 rows were left out" in small.notes[-1]
    assert sample(data, 4000, 0) is data
    with pytest.raises(InputError, match="at least 8"):
        sample(data, 5, 0)


def test_a_lone_benign_row_may_be_a_class_like_any_other():
    y = pd.Categorical(["benign", *["attack"] * 5], ["benign", "attack"])
    with pytest.raises(InputError, match="--task attack"):
        resolve_folds(np.arange(6)[:, None], y, 3)
