import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from metaopt.report import significance_table, summary_table, verdicts
from metaopt.report.manuscript.section import results_section
from metaopt.report.scope import Scope
from metaopt.report.tables import class_metrics, metric_intervals, stability
from metaopt.study.metrics import measure
from metaopt.study.results import METRICS


def said(study, reference=None):
    return " ".join(verdicts(study, reference))


def test_the_opening_gives_the_features_then_their_cost_then_what_is_real(study):
    best = study.recommended()
    baseline = study.runs.query("method == 'all-features' and seed == @best.seed").iloc[0]
    _, first, second, *rest = verdicts(study)
    assert first.endswith(", ".join(best["features"]) + ".")
    low, high = baseline["intervals"]["balanced_accuracy"]
    assert f"against {baseline['balanced_accuracy']:.2%} ({low:.2%} to {high:.2%})" in second
    assert "ga is better than ipso, random, rank-fusion, all-features." in " ".join(rest)
    assert "synthetic" in " ".join(rest)


def with_results(study, attacks, caught, copies=1):
    """Each run has 100 benign rows, one of them a false alarm; the first attack has copies."""
    truth = np.r_[np.zeros(100, int), np.ones(attacks, int)]
    rows = np.r_[np.arange(len(truth)), [100] * (copies - 1)].astype(int)
    results = {
        method: measure(
            truth[rows],
            (rows >= 99) & (rows < 100 + count),
            None,
            n_classes=2,
            has_benign=True,
            copy_ids=rows,
        )
        for method, count in caught.items()
    }
    for name in results["ga"]:
        study.runs[name] = [results[method][name] for method in study.runs["method"]]
    return study


@pytest.mark.parametrize("stored", [True, False], ids=["with intervals", "as released"])
@pytest.mark.parametrize(("attacks", "ours", "theirs"), [(10, 10, 8), (2, 2, 0), (10, 7, 9)])
def test_two_test_rows_are_no_gain_or_loss_with_any_number_of_seeds(
    make_study, stored, attacks, ours, theirs
):
    study = make_study(["ga"], ["all-features"])
    with_results(study, attacks, {"ga": ours, "all-features": theirs})
    if not stored:
        study.runs = study.runs.drop(columns=["intervals", "test_distinct", "false_alarms_per_hit"])
    assert significance_table(study, "balanced_accuracy")["p"][0] < 0.01
    text = said(study)
    assert "points" not in text and f"recall {ours / attacks:.2%} (" in text
    assert "In test balanced accuracy, ga is within the test rows' uncertainty of all-f" in text


def test_a_difference_beyond_the_intervals_is_a_gain(make_study):
    study = make_study(["ga"], ["all-features"])
    text = said(with_results(study, 1000, {"ga": 1000, "all-features": 800}))
    assert ", +10.00 points;\n  accuracy" in text and ", +20.00 points." in text
    assert "In test balanced accuracy, ga is better than all-features." in text
    assert "0.001 false alarms for each attack" in text and "counted once" not in text


def test_copies_of_one_row_are_no_gain_and_the_distinct_rows_are_shown(make_study):
    study = make_study(["ga"], ["all-features"], runs=1)
    text = said(with_results(study, 10, {"ga": 1, "all-features": 0}, copies=991))
    assert "points" not in text and "recall 99.10% (" in text
    assert "counted once, balanced accuracy is 54.50% and recall is 10.00%." in text
    table = metric_intervals(Scope(study)).set_index(["method", "metric"])
    assert table.loc[("ga", "recall"), ["value", "distinct_rows"]].tolist() == [0.991, 0.1]


def test_a_tuned_detector_is_set_against_the_untuned_one(make_study):
    study = make_study(["ga"], ["untuned"], runs=1)
    study.runs["params"] = [{"depth": 5, "rate": 0.1234567}, {}]
    study.runs["refits"] = [[{"balanced_accuracy": 0.5}], []]
    text = said(study)
    assert "hyperparameters: depth=5, rate=0.123457." in text and "against no tuning" in text
    study.runs["features"] = [Scope(study).info["features"]] * 2
    assert verdicts(study)[0].startswith("Recommended hyperparameters: ")
    assert "Over 2 fits with different seeds, test balanced accuracy runs from 50.00% to" in text


def test_test_metrics_do_not_change_the_recommendation(study):
    before = verdicts(study)[:2]
    study.runs[list(METRICS)] = np.random.default_rng(0).random((len(study.runs), len(METRICS)))
    assert verdicts(study)[:2] == before


def test_the_reference_comes_from_the_call_or_the_settings(study):
    assert "it is worse than ga" in said(study, "random")
    study.settings["reference"] = "all-features"
    assert "all-features is worse than ga, ipso" in said(study)
    study.runs = study.runs[study.runs["method"] != "ipso"]
    assert "Nothing can be tested" in said(study, "ipso")


def test_runs_are_paired_by_seed_whatever_their_order(study):
    by_seed = study.runs.pivot(index="seed", columns="method", values="recall")
    study.runs = study.runs.sample(frac=1, random_state=0)
    row = significance_table(study, "recall", reference="ga").set_index("method").loc["ipso"]
    assert row["p"] == pytest.approx(stats.wilcoxon(by_seed["ga"], by_seed["ipso"]).pvalue)
    assert row["wins"] == (by_seed["ga"] > by_seed["ipso"]).sum()


def test_too_few_runs_and_all_ties_are_said(make_study, study):
    assert "Too few runs to show that any difference is real: 5 runs" in said(make_study(runs=5))
    study.runs["fitness"] = 0.1
    assert "ga ties in every run with ipso, random" in said(study)


def test_it_says_what_varied(study):
    assert "Only the seed varied" in said(study)
    study.runs["split"] = study.runs["seed"]
    assert "The seed and the split both varied" in said(study)


def test_failed_runs_are_counted_and_kept_in_the_summary(study):
    broken = study.runs["method"] == "ipso"
    study.runs.loc[broken, ["status", "fitness", "accuracy"]] = "failed", np.nan, np.nan
    study.runs["error"] = np.where(broken, "It broke.", None)
    assert "10 runs of ipso failed: It broke." in said(study)
    assert summary_table(study)["runs"].tolist() == [10, 0, 10, 10, 10]
    assert "Nothing can be tested" in said(study, "ipso")


def test_a_baseline_that_wins_and_unequal_budgets_are_said(study):
    study.runs.loc[study.runs["method"] == "all-features", "fitness"] = 0.001
    study.runs.loc[study.runs["method"] == "ipso", "evaluations"] = 100
    assert "all-features has a better inner fitness" in said(study)
    assert "unequal numbers of evaluations (ga 300, ipso 100" in said(study)


def test_several_detectors_do_not_multiply_the_runs(make_study):
    study = make_study(detectors=("tree", "knn"), runs=4)
    assert significance_table(study)["runs"].tolist() == [4] * 4
    assert stability(Scope(study))["runs"].tolist() == [4] * 4
    summary = summary_table(study).set_index(["method", "detector"])
    expected = study.runs.groupby(["method", "detector"])["f1"].median()
    assert summary["f1"].to_dict() == expected.to_dict()


def test_several_data_sets_open_with_their_ranks(make_study):
    _, first, *rest = verdicts(make_study(runs=1, datasets=list("abcdef")))
    assert "Nemenyi's test puts ga ahead of" in first and "all-features" in first
    assert {text[0] for text in rest if text[1] == ":"} == set("abcdef")


def test_a_metric_without_an_interval_is_not_said_to_lie_within_one(make_study):
    study = make_study(["ga"], ["all-features"])
    is_ours = study.runs["method"] == "ga"
    study.runs["recall_unseen"] = study.runs["false_alarms_per_hit"] = np.where(is_ours, 0.9, 0.1)
    text = said(study.styled(test_metric="recall_unseen"))
    assert "recall unseen 90.00% against 10.00%;" in text
    assert "In test recall unseen, ga is better than all-features." in text
    assert "per hit 0.9 (" in said(study.styled(test_metric="false_alarms_per_hit"))


def test_each_of_several_classes_has_its_own_metrics(make_study):
    study = make_study(["ga"], [], runs=1)
    assert class_metrics(Scope(study)).empty
    truth, predicted = np.random.default_rng(0).integers(3, size=(2, 50))
    study.runs["confusion"] = [confusion_matrix(truth, predicted).tolist()]
    table = class_metrics(Scope(study))[["precision", "recall", "f1", "rows"]]
    assert np.allclose(table.T, precision_recall_fscore_support(truth, predicted))


def test_the_answer_and_the_results_section_say_what_made_a_win_easy(study):
    study.settings["added_baselines"] = ["random", "all-features"]
    assert "in 4 of 4 comparisons (2 against baselines)," in verdicts(study)[0]
    study.runs.loc[study.runs["method"] == "ipso", "evaluations"] = 100
    assert "ipso 100" in results_section(study, "ga")[0]["results.tex"]
