import numpy as np
import pytest

import metaopt
from metaopt import report
from metaopt.study.settings.sizes import at_size

pytestmark = pytest.mark.usefixtures("no_report")


@pytest.fixture
def run(table_file, tmp_path):
    def run_text(text, **options):
        (tmp_path / "plan.toml").write_text(f"baselines = false\nbudget = 30\n{text}")
        return metaopt.run(tmp_path / "plan.toml", jobs=1, **options)

    return run_text


def test_each_size_takes_its_own_values_and_tables():
    values = {
        "sizes": ["small", "large"],
        "runs": {"small": 1, "other": 9},
        "sample": {"small": 50},
        "data": [{"source": "a"}, {"sizes": ["large"], "source": {"large": "b"}}],
    }
    assert at_size(values, None) == {"runs": 1, "sample": 50, "data": [{"source": "a"}]}
    assert at_size(values, "large") == {"runs": 9, "data": [{"source": "a"}, {"source": "b"}]}


@pytest.mark.parametrize(
    ("text", "size", "message"),
    [
        ("", "full", "no sizes"),
        ('sizes = ["small", "full"]', "ful", "Did you mean 'full'"),
        ('sizes = ["small", "full"]\nruns = {small = 1, ful = 2}', None, "Did you mean 'full'"),
        ('before_split = ["adasyn"]', None, "'before_split'"),
        ('methods.a = {method = "ga", budget = 900}', None, "in a 'budget'"),
        ('methods.a = {method = "pca", folds = 2}', None, "makes components"),
        ('detectors.a = {detector = "svm", after = ["gaa"]}', None, "before a 'gaa'"),
        ('detectors.a = {detector = "svm", budget = 5}', None, "applies to tuning"),
        (
            'detectors.a = {detector = "knn(n_neighbors=3)", tune = "ga"}',
            None,
            "no built-in space",
        ),
        ('detectors.a = {detector = "svm", tune = "mrmr"}', None, "chooses features"),
        ('paper.claims = [{text = "t", method = "ga"}]', None, "claims 1 in paper.*reaches or"),
        ('paper.claims = [{text = "t", method = "ga", over = ["ipsoo"]}]', None, "mean 'ipso'"),
        ('detectors.a = {detector = "svm", tune = "forward"}', None, "forward|Forward"),
        ('detectors.a = {detector = "svm", tune = "ga", population = 1}', None, "population"),
        ('detectors.a = {detector = "svm", after = ["ga"]}', None, "No detector follows auto"),
        ('paper.claims = [{text = "t", method = "ga", over = [{methd = "a"}]}]', None, "'method'"),
        ('paper.proposed = [{metod = "ga"}]', None, "Did you mean 'method'"),
    ],
)
def test_a_wrong_entry_is_named_before_any_work(run, tmp_path, text, size, message):
    with pytest.raises(metaopt.InputError, match=message):
        run(f'data = "flows.csv"\n{text}', size=size, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_oversampling_before_the_split_runs_labelled_beside_the_sound_way(run, table, table_file):
    # No column tells anything about this label, so only a leak can beat chance.
    rare = np.random.default_rng(0).random(len(table)) < 0.1
    table.assign(label=np.where(rare, "dos", "normal")).to_csv(table_file, index=False)
    study = run("""
methods = ["all-features"]
runs = 1
[[data]]
source = "flows.csv"
name = "noise"
preprocess = ["oversample"]
paper_protocol = {before_split = ["oversample"], preprocess = []}
""")
    sound, leaky = study.runs.set_index("dataset").loc[["noise", "noise, paper's protocol"]].iloc
    assert sound["balanced_accuracy"] < 0.6 and leaky["balanced_accuracy"] > 0.9
    assert np.sum(sound["confusion"]) == 0.2 * len(table)
    (side_by_side,) = report.published_table(study).to_dict("records")
    assert side_by_side["accuracy, paper's protocol"] == 100 * leaky["accuracy"]
    sentences = report.verdicts(study)
    assert [s.split(":")[0] for s in sentences if "no choice saw" in s] == ["noise"]
    assert {s.split(":")[0] for s in sentences if "leaks" in s} == {"noise, paper's protocol"}


TUNED = """
methods = ["sd(k=3)", "pearson(k=2)"]
runs = 2
detectors.plain = "tree"
detectors.tuned = {detector = "tree", tune = "ga", budget = 8, after = ["pearson(k=2)"], runs = 1}
[[data]]
source = "flows.csv"
test = "test.csv"
"""


def test_a_detector_is_tuned_on_the_chosen_columns_of_the_training_rows(run, table, tmp_path):
    table[:100].to_csv(tmp_path / "test.csv", index=False)
    runs = run(TUNED, out=tmp_path / "out").runs
    (tuned,) = runs[runs["detector"] == "tuned"].to_dict("records")
    assert (len(runs), tuned["method"], tuned["seed"]) == (5, "pearson(k=2)", 0)
    data = metaopt.load(tmp_path / "flows.csv")
    problem = metaopt.problems.Tuning(data.X[["a", "b"]], data.y, "tree", duplicates="keep")
    population = metaopt.core.solver.small_population(8)
    best = metaopt.minimize(problem, f"ga(population={population})", budget=8, seed=0).best
    assert tuned["params"] == problem.params(best)

    more = run(TUNED.replace(", runs = 1}", "}"), out=tmp_path / "out").runs
    assert len(more) == 6 and set(runs["fit_seconds"]) < set(more["fit_seconds"])


def test_a_plan_counts_only_the_refits_that_will_run(table, tmp_path, table_file):
    table[:100].to_csv(tmp_path / "test.csv", index=False)
    (tmp_path / "plan.toml").write_text(f"baselines = false\n{TUNED}")
    assert metaopt.api.dry_run(tmp_path / "plan.toml")["refits"].tolist() == [5]


def test_a_method_with_settings_of_its_own_is_shown_on_the_studys_fitness(run, table_file):
    study = run("""
data = "flows.csv"
runs = 1
duplicates = "keep"
methods.capped = {method = "ga", max_features = 1}
methods.same = {method = "pearson(k=2)"}
methods.other = {method = "pearson(k=2)", model = "linear", size_weight = 0.5}
""")
    capped, same, other = study.runs.iloc
    assert (capped["n_features"], capped["kind"]) == (1, "search")
    assert (other["features"], other["fitness"]) == (same["features"], same["fitness"])


def test_runs_do_not_share_what_a_solver_keeps_on_itself(table):
    class Counting(metaopt.Solver):
        def search(self, run):
            self.calls = getattr(self, "calls", 0) + 1
            yield np.arange(run.space.dim)[None] < self.calls

    solver = Counting()
    runs = metaopt.compare(table, [solver], runs=3, budget=1, baselines=False).runs
    assert runs["n_features"].nunique() == 1


def test_a_false_alarm_rate_needs_a_benign_class():
    rng = np.random.default_rng(0)
    data = rng.random((90, 3)), np.repeat(["red", "green", "blue"], 30)
    with pytest.raises(metaopt.InputError, match="no benign class"):
        metaopt.select(data, task="attack", max_fpr=0.1)


def test_a_detector_that_draws_is_refitted_with_other_seeds(table):
    run = metaopt.select(table, "sd(k=4)", detector="extra-trees(n_estimators=3)").runs.iloc[0]
    assert len({each["auc"] for each in [run, *run["refits"]]}) == 3


def test_tuning_keeps_rows_that_are_equal_on_the_chosen_columns(table):
    tuned = {"tuned": {"detector": "tree", "tune": "random", "budget": 1}}
    settings = {"runs": 1, "baselines": False, "require": "proto", "max_features": 1}
    (notes,) = metaopt.compare(table, "sd", detectors=tuned, **settings).runs["notes"]
    assert any("Tuned on all 480 training rows" in note for note in notes)


def test_a_baseline_under_another_label_is_not_recommended(table):
    methods = {"Everything": "all-features", "one": "sd"}
    study = metaopt.compare(table, methods, runs=1, budget=10, max_features=1)
    assert study.recommended()["n_features"] == 1
    assert list(study.runs["method"]) == ["Everything", "one", "random"]
    assert any("against all features" in sentence for sentence in report.verdicts(study))


def test_filters_rank_the_prepared_rows_when_asked(table):
    wide = table.assign(h=table["h"] * 1000, g=np.sign(table["g"]))
    settings = {"runs": 1, "baselines": False, "preprocess": "min-max", "ban": "proto"}
    chosen = [
        metaopt.compare(wide, "sd(k=1)", rank_prepared=each, **settings).runs["features"][0]
        for each in (False, True)
    ]
    assert chosen == [["h"], ["g"]]


def test_a_detector_whose_tuner_fails_is_left_out_and_can_be_mended(run, tmp_path):
    solver = "import metaopt\nclass Mine(metaopt.Solver):\n  def search(self, run):\n    yield {}\n"
    text = """
data = "flows.csv"
runs = 1
methods.mine = {method = "sd", max_features = 2}
detectors = {plain = "tree", tuned = {detector = "tree", tune = "mine.py:Mine"}}
"""
    (tmp_path / "mine.py").write_text(solver.format("1 / 0"))
    assert list(run(text, out=tmp_path / "out").runs["detector"]) == ["plain"]
    (tmp_path / "mine.py").write_text(solver.format("run.sample(2)"))
    assert list(run(text, out=tmp_path / "out").runs["detector"]) == ["plain", "tuned"]
    (tmp_path / "mine.py").write_text(solver.format("run.sample(30)"))
    with pytest.raises(metaopt.InputError, match="settings of tuned have changed"):
        run(text, out=tmp_path / "out")
