import io
import re
import shutil
import statistics
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import metaopt
from metaopt.report import write_report, writer
from metaopt.report.manuscript import floats
from metaopt.report.manuscript.section import results_section
from metaopt.report.plots.rendering import render

RIVALS = ["ga", "bpso", "mealpy:hho", "gwo", "woa", "de", "Mine(rate=0.3, decay=0.95)", "random"]
COLUMNS = {"fitness": "fitness", "test": "balanced_accuracy"}
COLUMNS |= {"features": "n_features", "time": "seconds"}


@pytest.fixture(scope="module")
def noisy(make_study):
    """Makes a study in which the methods win, tie and lose, on copies of one data set."""

    def make(rivals, names):
        one, rng = (
            make_study([*rivals, "mine"], ["all-features"], budget=30),
            np.random.default_rng(1),
        )
        runs, traces = (
            pd.concat([table.assign(dataset=name) for name in names], ignore_index=True)
            for table in (one.runs, one.traces)
        )
        cell = runs.groupby(["dataset", "method"]).ngroup()
        for column in ("fitness", "balanced_accuracy", "seconds"):
            runs[column] = rng.uniform(0.3, 0.6, cell.max() + 1)[cell] + rng.random(len(runs)) / 6
        settings = one.settings | {"added_baselines": ["random", "all-features"]}
        facts = one.datasets["synthetic"] | {"synthetic": False}
        datasets = dict.fromkeys(names, facts)
        return replace(one, runs=runs, traces=traces, datasets=datasets, settings=settings)

    return make


@pytest.fixture(scope="module")
def study(noisy):
    return noisy(RIVALS[:3] + RIVALS[-1:], ["a", "b", "c", "d"])


def cells_of(tex):
    """The text of each cell, by its row and column, whichever block it is in."""
    cells = {}
    for block in re.findall(r"\\toprule\n(.*?)\\bottomrule", tex, re.S):
        header, *rows = (line[:-3].split(" & ") for line in block.splitlines() if "&" in line)
        for row in rows:
            cells |= {(row[0], name): text for name, text in zip(header[1:], row[1:], strict=True)}
    return pd.Series(cells).unstack(sort=False)


def assert_printed(text, *values):
    printed = re.findall(r"\d+\.?\d*", text)
    for digits, value in zip(printed, values, strict=True):
        assert digits == f"{value:.{len(digits.partition('.')[2])}f}", text


def section(study, **style):
    texts, _ = results_section(study.styled(**style), "mine")
    return texts, pd.read_csv(io.StringIO(texts["runs.csv"]))


@pytest.mark.parametrize("style", [{}, {"average": "median", "rank_baselines": True}], ids=str)
def test_every_average_and_rank_recomputes_from_the_runs(study, style):
    texts, runs = section(study, **style)
    for name, column in COLUMNS.items():
        cells, extremes = (cells_of(texts[f"{each}.tex"]) for each in (name, f"{name}-range"))
        assert cells.columns[0] == "mine" and ("all-features" in cells) == (name != "time")
        sign = -1 if name == "test" else 1
        groups = runs[runs["method"].isin(cells.columns)].groupby(["dataset", "method"])[column]
        centre, spread = (np.median, stats.iqr) if style else (np.mean, statistics.stdev)
        losses = sign * groups.apply(centre).unstack()
        bests = (sign * groups.agg("max" if sign < 0 else "min")).unstack()
        for (data, method), values in groups:
            text = cells[method][data]
            assert_printed(text, centre(values), spread(values))
            assert ("textbf" in text) == np.isclose(losses[method][data], losses.loc[data].min())
            assert_printed(extremes[method][data], *[values.min(), values.max()][::sign])
            is_best = bests[method][data] == bests.loc[data].min()
            assert ("textbf" in extremes[method][data]) == is_best
        unranked = [] if style else cells.columns.intersection(["random", "all-features"])
        ranked = losses.drop(columns=unranked).round(9)
        assert set(cells.loc["Friedman rank", unranked]) <= {"--"}
        for method, rank in zip(ranked, stats.rankdata(ranked, axis=1).mean(axis=0), strict=True):
            assert_printed(cells[method]["Friedman rank"], rank)
        statistic = stats.friedmanchisquare(*ranked.to_numpy().T).statistic
        assert f"statistic is {statistic:.2f} " in texts[f"{name}.tex"]


@pytest.mark.parametrize(
    ("style", "test"),
    [({}, stats.wilcoxon), ({"significance": "rank-sum", "holm": False}, stats.mannwhitneyu)],
)
def test_every_sign_recomputes_from_the_runs(study, style, test):
    texts, runs = section(study, **style)
    for name, column, sign in (("", "fitness", -1), ("-test", "balanced_accuracy", 1)):
        cells, signs = cells_of(texts[f"significance{name}.tex"]), {}
        for data, rows in runs.groupby("dataset"):
            scores = sign * rows.pivot(index="seed", columns="method", values=column)
            p = pd.Series({m: test(scores["mine"], scores[m]).pvalue for m in cells}).sort_values()
            if not style:
                p = (p * np.arange(len(p), 0, -1)).cummax().clip(upper=1)
            for method, value in p.items():
                ahead = scores["mine"].mean() > scores[method].mean()
                mark = "=" if value >= 0.05 else "+" if ahead else "-"
                signs.setdefault(method, []).append(mark)
                assert cells[method][data].startswith(f"${mark}$")
                assert_printed(cells[method][data], max(value, 0.001))
        assert {mark for marks in signs.values() for mark in marks} == set("+=-")
        for method, marks in signs.items():
            assert cells[method].iloc[-1] == "/".join(str(marks.count(each)) for each in "+=-")


def test_runs_that_failed_or_were_interrupted_are_in_no_cell(study):
    runs = study.runs.copy()
    runs.loc[(runs["method"] == "ga") & (runs["dataset"] == "a"), "fitness"] = np.nan
    stopped = (runs["method"] == "mine") & (runs["seed"] > 0)
    runs.loc[stopped, "status"] = "interrupted"
    texts, _ = section(replace(study, runs=runs))
    cells = cells_of(texts["fitness.tex"])
    assert cells["ga"]["a"] == cells["ga"]["Friedman rank"] == "--"
    assert_printed(cells["mine"]["a"], runs["fitness"][(runs["method"] == "mine")].iloc[0])
    assert "1 to 10 runs" in texts["fitness.tex"] and "too few" in texts["significance.tex"]


def test_the_fitness_table_states_the_budget(study):
    assert "of up to 30 evaluations each" in section(study)[0]["fitness.tex"]


@pytest.mark.parametrize("ban", [[], ["strong"]])
def test_a_column_that_gives_the_label_away_is_a_caveat_unless_banned(ban):
    data = metaopt.data.synthetic_traffic(300, features=8)
    X = data.X.assign(strong=data.y + np.random.default_rng(0).random(300))
    study = metaopt.compare((X, data.y), ["sd(k=2)"], runs=1, budget=5, ban=ban)
    text = results_section(study, "sd(k=2)")[0]["results.tex"]
    assert ("give the label away" in text) == (not ban)


def test_a_redraw_keeps_the_section_up_to_date_in_its_style(make_study, tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "render", lambda *_: dict.fromkeys(["png", "svg", "pdf"], b""))
    study = make_study(["ga", "mine"], [], runs=2)
    study.runs = study.runs[["dataset", "method", "seed", "kind", "status", "fitness"]]
    write_report(study, tmp_path, ours="mine", average="median", labels={"mine": "Ours"})
    names = "fitness.tex test.tex features.tex significance.tex convergence.pdf boxes.pdf"
    assert {*names.split(), "results.tex"} < {path.name for path in tmp_path.glob("paper/*")}
    study.runs["fitness"] = 0.25
    write_report(study, tmp_path)
    cells = cells_of((tmp_path / "paper" / "fitness.tex").read_text("utf-8"))
    assert cells["Ours"].iloc[0] == r"\textbf{0.2500 (0.0000)}"
    study.runs = study.runs[study.runs["method"] == "ga"]
    write_report(study, tmp_path)
    assert not list(tmp_path.glob("paper/*"))


def compiled(folder, document_class):
    """pdfLaTeX's complaints about results.tex."""
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not on the PATH")
    if subprocess.run(["kpsewhich", f"{document_class}.cls"], capture_output=True).returncode:
        pytest.skip(f"TeX has no {document_class}.cls")
    source = (folder / "results.tex").read_text("utf-8").replace("article", document_class)
    (folder / "main.tex").write_text(source, "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-draftmode", "main.tex"]
    subprocess.run(command, cwd=folder, capture_output=True, timeout=120)
    log = (folder / "main.log").read_text("latin-1")
    assert "boxes.pdf" in log
    return re.findall(r"^!.*|Overfull.*|.*too large.*|Missing character.*", log, re.M)


@pytest.fixture(scope="module")
def large_section(noisy, hostile_names, tmp_path_factory):
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not on the PATH")
    odd = ["".join(map(chr, range(at, at + 16))) for at in (0x20, 0x54, 0x72, 0xB0, 0x3B1)]
    study = noisy(RIVALS, [*hostile_names, *odd, *(f"IonosphereEW {n}" for n in range(7))])
    labels = {"mine": "我们的方法_é\u0301^~--\\input{x}%", "ga": "[ga]", "de": "*"}
    texts, plots = results_section(study.styled(labels=labels), "mine")
    folder = tmp_path_factory.mktemp("paper")
    for name, text in texts.items():
        (folder / name).write_text(text, "utf-8")
    for plot in plots:
        # The panels decide nothing in LaTeX, and drawing them takes seconds.
        empty = replace(plot, draw=lambda _: None, grid=(1, 1), height=plot.height + 0.5)
        (folder / f"{plot.name}.pdf").write_bytes(render(empty, ["pdf"])["pdf"])
    return folder


@pytest.mark.parametrize("document_class", ["article", "IEEEtran"])
def test_18_data_sets_and_10_methods_of_any_name_fit_the_page(large_section, document_class):
    assert compiled(large_section, document_class) == []


def test_a_table_of_any_size_is_cut_into_pages_and_loses_no_cell():
    methods = [f"m{n}" for n in range(23)]
    rows = [
        (f"d{n}", [floats.Cell(f"{n} {name} 0.000000") for name in methods]) for n in range(100)
    ]
    tex = floats.table("t", "A table.", methods, rows)
    assert cells_of(tex).to_numpy().tolist() == [[cell.text for cell in row] for _, row in rows]
    assert max(each.count("\\\\\n") for each in tex.split("begin{table*}")) <= floats.MOST_LINES


def test_one_data_set_gets_a_table_of_methods_by_metrics(make_study):
    study = make_study(["mine", "ga"], [], runs=3, budget=30)
    texts, runs = section(study)
    f1 = runs["f1"][runs["method"] == "ga"]
    assert_printed(cells_of(texts["metrics.tex"]).loc["ga", "F1"], f1.mean(), f1.std())
    assert "attack against benign" not in texts["metrics.tex"]
    next(iter(study.datasets.values()))["classes"] = ["benign", "dos", "probe"]
    assert "attack against benign" in section(study)[0]["metrics.tex"]
    study.runs = study.runs[["dataset", "method", "seed", "kind", "status", "fitness"]]
    assert "tabular" not in section(study)[0]["metrics.tex"]
