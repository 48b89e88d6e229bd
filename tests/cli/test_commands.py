import subprocess
import sys

import pandas as pd
import pytest

import metaopt

FIGURES = {"accuracy", "balanced_accuracy", "precision", "recall", "f1", "fpr", "mcc"}


def test_help_loads_nothing_heavy_and_the_terminal_no_plotting_library():
    script = (
        "import sys; from metaopt.cli.app import app; app(['--help'], standalone_mode=False);"
        "assert not {'numpy', 'pandas', 'numba', 'sklearn', 'matplotlib'} & set(sys.modules);"
        "import metaopt.api, metaopt.cli.summary; assert 'matplotlib' not in sys.modules"
    )
    assert "compare" in subprocess.check_output([sys.executable, "-c", script], text=True)


def test_demo_leaves_a_report_and_names_the_planted_features(cli, tmp_path):
    ran = cli("demo", "--runs", 2, "--budget", 60, "--methods", "ga,rank-fusion")
    assert ran.status == 0 and "synthetic" in ran.out and "planted" in ran.out
    assert "Recommended: " in ran.out and len(ran.out.splitlines()) < 20
    files = ["report.html", "summary.csv", "study.sqlite", "study.toml"]
    files += [f"convergence.{kind}" for kind in ("png", "svg", "pdf")]
    assert all((tmp_path / "demo" / name).stat().st_size for name in files)
    summary = pd.read_csv(tmp_path / "demo" / "summary.csv")
    assert summary["method"].tolist() == ["ga", "rank-fusion", "random", "all-features"]
    (tmp_path / "demo" / "report.html").unlink()
    again = cli("report", "demo").out
    assert again.splitlines()[0] in ran.out and "of 6 planted" in again
    assert (tmp_path / "demo" / "report.html").exists()


def test_select_then_predict_reproduces_the_test_figures(cli, table, tmp_path, no_report):
    table[:400].to_csv("train.csv", index=False)
    table[400:].to_csv("test.csv", index=False)
    arguments = ["--budget", 150, "--out", "chosen", "--reduced", "small.csv", "--json"]
    chosen = cli("select", "train.csv", "--test", "test.csv", *arguments).json
    assert {"a", "b"} <= set(chosen["features"]) < set(table) and chosen["evaluations"] <= 150
    assert chosen["test"].keys() & chosen["all_features"].keys() >= FIGURES
    assert chosen["refits"] == []  # the seed changes nothing in LightGBM
    small = pd.read_csv("small.csv")
    pd.testing.assert_frame_equal(small, table[:400][[*chosen["features"], "label"]])

    scored = cli("predict", "chosen", "test.csv", "--out", "alerts.csv", "--json").json
    assert {name: scored["test"][name] for name in FIGURES} == {
        n: chosen["test"][n] for n in FIGURES
    }
    alerts = pd.read_csv("alerts.csv")
    assert (len(alerts), alerts["alert"].sum()) == (200, scored["alerts"])

    new = table[400:][chosen["features"][::-1]].assign(**{"Flow ID": "=1+1", "score": "-"})
    new.to_csv("new.csv", index=False)
    assert cli("predict", "chosen", "new.csv", "--out", "new-alerts.csv").status == 0
    unlabelled = pd.read_csv("new-alerts.csv")
    assert unlabelled["score"].equals(alerts["score"])
    assert set(unlabelled["Flow ID"]) == {"'=1+1"} and set(unlabelled["input score"]) == {"-"}
    assert metaopt.predict("chosen", new)["alert"].tolist() == alerts["alert"].tolist()

    new.drop(columns="b").to_csv("short.csv", index=False)
    lacking = cli("predict", "chosen", "short.csv", "--out", "alerts.csv")
    assert lacking.status == 2 and "'b'" in lacking.err
    assert pd.read_csv("alerts.csv").equals(alerts)
    assert "one of the inputs" in cli("predict", "chosen", "new.csv", "--out", "new.csv").err


def test_tune_with_features_saves_a_detector_that_predicts(cli, table_file, no_report):
    arguments = ["--detector", "svm", "--method", "hhipso", "--with-features", "--budget", 20]
    tuned = cli("tune", table_file, *arguments, "--out", "joint", "--json", "--jobs", 1).json
    assert tuned["evaluations"] == 20 and "kernel" in tuned["params"]
    assert len(tuned["features"]) < 9 and tuned["all_features"].keys() >= FIGURES
    assert cli("predict", "joint", table_file, "--json").json["test"]["accuracy"] > 0.8


def test_constraints_on_the_command_line(cli, table_file, tmp_path):
    (tmp_path / "costs.csv").write_text("Feature;Cost\n\na;1000,5\nb;0,5\n")
    arguments = ["--require", "h", "--ban", "g", "--group", "pair=c,d", "--start", "h,b"]
    arguments += ["--costs", "costs.csv", "--size-weight", 0.9, "--detector", "tree"]
    assert cli("select", table_file, *arguments, "--budget", 1, "--json").json["features"] == [
        "b",
        "h",
    ]
    features = cli("select", table_file, *arguments, "--budget", 99, "--json").json["features"]
    assert "h" in features and not {"a", "g"} & set(features)


def test_inspect_and_list(cli, table_file, table):
    assert cli("--version").out == f"metaopt {metaopt.__version__}\n"
    facts = cli("inspect", table_file, "--json").json
    attacks = int((table["label"] == "dos").sum())
    assert (facts["rows"], facts["features"]) == (600, [*"abcdefgh", "proto"])
    assert facts["classes"] == {"benign": 600 - attacks, "attack": attacks}
    assert "600 rows" in cli("inspect", table_file).out
    names = cli("list", "--json").json
    assert {"ga", "ics-fso", "hhfa", "ipso", "random"} <= names["solvers"].keys()
    assert all(
        text and "Cannot be" not in text for kind in names.values() for text in kind.values()
    )


def test_markup_in_a_column_name_stays_text(cli, table):
    table.rename(columns={"a": "[red]a[/blue]"}).to_csv("odd.csv", index=False)
    assert "[red]a[/blue]" in cli("select", "odd.csv", "--budget", 90, "--detector", "tree").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["select", "flowz.csv"], "flows.csv"),
        (["select", "flows.csv", "--method", "hhfo"], "'hhfa'"),
        (["compare", "flows.csv", "--label", "lable"], "label"),
        (["select", "flows.csv", "--require", "protto"], "'proto'"),
        (["select", "benign.csv"], "one class"),
        (["select", "flows.csv", "--budget", "0"], "budget"),
        (["select", "flows.csv", "--n-features", "50"], "50"),
        (["select", "flows.csv", "--model", "trea"], "'tree'"),
        (["select", "flows.csv", "--out", "flows.csv"], "flows.csv"),
        (
            ["select", "flows.csv", "--group", "p=a,b", "--group", "p=c,d", "--budget", 9],
            "Two groups",
        ),
        (
            [
                "compare",
                "flows.csv",
                "--methods",
                "cfs-ba",
                "--rank-prepared",
                "--budget",
                9,
                "--runs",
                1,
            ],
            "no effect",
        ),
        (["select"], "no data"),
        (["report", "nowhere"], "no study"),
        (["predict", "nowhere", "flows.csv"], "no saved detector"),
    ],
)
def test_a_mistake_gives_one_message_and_exit_2(cli, table_file, table, arguments, message):
    table[table["label"] == "normal"].to_csv("benign.csv", index=False)
    ran = cli(*arguments)
    assert (ran.status, ran.out) == (2, "")
    assert ran.err.count("Error: ") == 1 and message in ran.err


def test_centre_bias_gives_the_librarys_table(cli):
    from metaopt.testing import centre_bias

    arguments = ["centre-bias", "gwo,random", "--dim", 3, "--budget", 90, "--runs", 1]
    expected = centre_bias("gwo,random", dim=3, budget=90, runs=1).reset_index()
    assert cli(*arguments, "--json").json["solvers"] == expected.to_dict("records")
    assert f"{expected['shifted'][0]:.3g}" in cli(*arguments).out


def test_reduced_never_replaces_an_input(cli, table, tmp_path):
    for name, rows in table.groupby("label"):
        rows.drop(columns="label").to_csv(f"{name}.csv", index=False)
    files = ["--benign-data", "normal.csv", "--attack-data", "dos.csv"]
    assert "one of the inputs" in cli("select", *files, "--reduced", "dos.csv").err


def test_what_a_users_code_prints_stays_out_of_the_json(cli, tmp_path):
    cli("new-solver", "chatty")
    solver = tmp_path / "chatty.py"
    solver.write_text(solver.read_text().replace("x = run.sample", "print(1); x = run.sample"))
    ran = cli("centre-bias", "chatty.py:Chatty", "--budget", 30, "--runs", 1, "--json")
    assert len(ran.json["solvers"]) == 1 and "1" in ran.err
