import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import metaopt
from metaopt import report
from metaopt.cli.summary import show_study
from metaopt.core import InputError
from metaopt.report import contents
from metaopt.report.plots.style import looks
from metaopt.report.scope import Scope, dataset_scopes
from metaopt.report.tables import sweep_table
from metaopt.study.analysis.hypervolume import hypervolumes


def colours(ax):
    return {line.get_label(): to_hex(line.get_color()) for line in ax.lines}


def test_the_style_picks_orders_labels_and_colours(study, ax):
    usual = colours(study.plot(ax=Figure().subplots()))
    style = {"methods": ["random", "all-features", "ga"], "labels": {"all-features": "All"}}
    assert list(colours(study.plot(ax=ax, **style)).items()) == [
        ("random", usual["random"]),
        ("ga", usual["ga"]),
        ("All", usual["all-features"]),
    ]
    styled = study.styled(**style, colours={"random": usual["ga"]})
    assert report.summary_table(styled)["method"].tolist() == ["random", "All", "ga"]
    assert report.significance_table(styled, reference="all-features")["wins"].tolist() == [0, 0]
    assert "against all features" in " ".join(report.verdicts(styled))
    boxes = report.plot_boxes(styled, ax=Figure().subplots()).patches
    lines = colours(styled.plot(ax=Figure().subplots()))
    assert [to_hex(box.get_edgecolor()) for box in boxes] == [
        lines[n] for n in ("random", "All", "ga")
    ]
    assert lines["random"] == usual["ga"] != lines["ga"]


def test_no_two_of_sixty_methods_share_a_colour(study):
    study.runs = pd.DataFrame({"method": map(str, range(60)), "kind": "search"})
    assert len({to_hex(look["color"]) for look in looks(study).values()}) == 60


@pytest.mark.parametrize("band", ["sd", "range", "quartiles", "none"])
def test_the_mean_and_its_band(study, ax, band):
    study.plot(ax=ax, methods=["ipso"], average="mean", band=band)
    finals = study.runs["fitness"][study.runs["method"] == "ipso"]
    assert ax.lines[0].get_ydata()[-1] == pytest.approx(finals.mean())
    edges = {
        "sd": finals.mean() + np.array([-1, 1]) * finals.std(),
        "range": finals.quantile([0, 1]),
        "quartiles": finals.quantile([0.25, 0.75]),
    }
    assert len(ax.collections) == (band in edges)
    for each in ax.collections:
        x, y = each.get_paths()[0].vertices.T
        assert all(np.isclose(y[x == x.max()], edge).any() for edge in edges[band])


def shown_share(ax, line):
    x, y = line.get_xydata().T
    along = y[np.searchsorted(x, np.linspace(x[0], x[-1], 99), side="right") - 1]
    return np.mean((ax.get_ylim()[0] <= along) & (along <= ax.get_ylim()[1]))


def test_a_slow_search_is_not_hidden_above_the_range(study, ax):
    slow = (study.traces["method"] == "random") & (study.traces["evaluation"] < 280)
    study.traces.loc[slow, "best"] += 0.3
    study.plot(ax=ax)
    assert min(shown_share(ax, line) for line in ax.lines[:3]) >= 0.8


def test_in_a_grid_of_the_users_own(make_study):
    study = make_study(datasets="ab", runs=2)
    study.traces.loc[study.traces["dataset"] == "a", ["best", "evaluation"]] *= 3
    study.runs.loc[study.runs["method"] == "all-features", "fitness"] = 0.9
    panels = Figure().subplots(1, 2, sharex=True, sharey=True)
    for name, ax in zip("ab", panels, strict=True):
        ax.set_title(name)
        report.plot_convergence(study, "evaluation", dataset=name, ax=ax, legend=False)
    for name, ax in zip("ab", panels, strict=True):
        assert ax.get_title() == name and ax.get_legend() is None and ax.get_xlim()[1] >= 900
        assert len(ax.get_legend_handles_labels()[1]) == 5
        assert min(shown_share(ax, line) for line in ax.lines[:3]) >= 0.8
        assert all(
            ax.bbox.contains(*at) for t in ax.texts for at in t.get_window_extent().corners()
        )


@pytest.mark.parametrize(
    ("style", "message"),
    [
        ({"methods": ["ispo"]}, "'ipso'"),
        ({"colors": {}}, "'colours'"),
        ({"colours": {"ga": "bleu"}}, "colour of ga"),
        ({"colours": {"ga": "red", "ipso": "#f00"}}, "same colour"),
        ({"labels": {"ga": "A", "ipso": "A"}}, "same label"),
        ({"labels": {"ga": "ipso"}}, "name of its own"),
        ({"average": "mode"}, "'median' or 'mean'"),
        ({"test_metric": "acuracy"}, "'accuracy'"),
        ({"ours": "ga", "methods": ["ipso"]}, "among the methods"),
    ],
)
def test_mistakes_in_a_style(study, style, message):
    with pytest.raises(InputError, match=message):
        study.styled(**style)


def test_a_study_file_s_style_is_stored_and_is_no_part_of_its_identity(tmp_path, no_report, cli):
    file, text = tmp_path / "s.toml", 'data = "trap"\nmethods = ["ga"]\nruns = 2\nbudget = 40\n'
    file.write_text(text + '[style]\nours = "gaa"')
    with pytest.raises(InputError, match="'ga'"):
        metaopt.run(file, out=tmp_path / "out", jobs=1)
    assert not (tmp_path / "out").exists()
    for label in ("First", "Second"):
        file.write_text(text + f'[style]\nlabels = {{ga = "{label}"}}')
        study = metaopt.run(file, out=tmp_path / "out", jobs=1)
    assert study.settings["added_baselines"] == ["random"] and set(study.runs["method"]) > {"ga"}
    assert "Second" in cli("report", "out").out
    assert "random" not in cli("report", "out", "--methods", "ga").out
    assert cli("run", file, "--out", "out", "--drop-method", "ga", "--jobs", 1).status == 0
    assert cli("run", "out/study.toml", "--out", "out", "--jobs", 1).status == 0


def test_the_answer_says_whether_the_reference_won(make_study, study):
    won = "ga has the best median fitness (0.005); it is significantly better in 4 of 4 comparisons"
    assert report.verdicts(study)[0].startswith(won)
    lost = report.verdicts(study, "random")[0]
    assert lost.startswith("random does not win: ga has") and lost.endswith("worse in 2.")
    assert report.verdicts(make_study(runs=2))[0].endswith("too few to test.")
    assert report.verdicts(make_study(["ga"], ["all-features"], runs=1))[0].startswith("Recomm")


def test_the_page_opens_with_the_answer_the_curves_and_the_table(hostile_report):
    page = (hostile_report / "report.html").read_text("utf-8").partition("<main>")[2]
    marks = ["has the best median fitness", "figures/convergence.png", "<table>", "<h2>"]
    assert sorted(marks, key=page.index) == marks and page[: page.index("<img")].count("<p") == 1
    assert page.count("Only the seed varied") == page.count("gives it away") == 1


def test_each_caveat_is_said_once_and_the_terminal_gets_50_lines(make_study, capsys):
    study = make_study([], list(map(str, range(50))), runs=1, datasets="ab")
    for facts in study.datasets.values():
        facts["has_benign"] = False
    study.runs["false_alarms_per_hit"] = np.nan
    text = " ".join(report.verdicts(study))
    assert text.count("Too few runs") == text.count("are synthetic") == 1 and "alarm" not in text
    for part in (study, replace(study, runs=study.runs[:50])):
        show_study(part, "out")
        printed = capsys.readouterr().out
        assert (
            len(printed.splitlines()) <= 50 and "are synthetic" in printed and "FPR" not in printed
        )


def test_a_sweep_is_a_line_or_a_heat_map_of_its_runs(make_study, ax):
    grid = {f"m{a}{b}": {"rate": a, "kind": b} for a, b in itertools.product((10, 2), "xyz")}
    study = make_study(list(grid), [], runs=3, budget=30).styled(methods=["m2x"])
    study.settings["sweeps"] = {"both": grid, "one": {name: grid[name] for name in ("m10x", "m2x")}}
    medians = study.runs.groupby("method", sort=False)["fitness"].median()
    cells = report.plot_sweep(study, ax=ax).collections[0].get_array()
    assert cells.tolist() == medians.to_numpy().reshape(2, 3).tolist()
    line = report.plot_sweep(study, "one", ax=Figure().subplots())
    assert [label.get_text() for label in line.get_xticklabels()] == ["2", "10"]
    assert line.lines[0].get_ydata().tolist() == medians[["m2x", "m10x"]].tolist()
    table = sweep_table(dataset_scopes(study.unselected()), "both")
    assert table["median"].tolist() == medians.tolist() and table["kind"].tolist() == [*"xyzxyz"]
    assert [item.name for item in contents.sweep_items(study)] == ["sweep-both"] * 2 + [
        "sweep-one"
    ] * 2


def front(*points):
    return [{"objectives": dict(zip("abc", p, strict=False)), "knee": False} for p in points]


def test_hypervolume_equals_a_count_of_dominated_cells():
    points = np.random.default_rng(0).integers(10, size=(6, 3))
    cells = np.array(list(itertools.product(range(10), repeat=3)))
    dominated = (points[:, None] <= cells).all(axis=2).any(axis=0)
    volumes, reference = hypervolumes(pd.Series([front(*points / 10), None]))
    assert volumes[0] == pytest.approx(dominated.mean()) and np.isnan(volumes[1])
    assert reference == dict.fromkeys("abc", 1)
    volumes, reference = hypervolumes(pd.Series([front((0.5, 0), (0, 10)), front((0.5, 10))]))
    assert reference == {"a": 1, "b": 11} and volumes.tolist() == [6, 0.5]


def test_a_pareto_study_is_judged_by_hypervolume(make_study):
    study = make_study(["first", "second"], [], runs=6, budget=30)
    study.runs["front"] = [front((0.5, 0.5))] * 6 + [front((0.2, 0.5), (0.5, 0.2))] * 6
    assert report.summary_table(study)["hypervolume"].tolist() == pytest.approx([0.25, 0.55])
    assert "second has the best median hypervolume (0.55 against 0.25)" in report.verdicts(study)[0]
    assert report.significance_table(study, "hypervolume")["outcome"].tolist() == ["worse"]
    assert "hypervolume" in [item.name for item in contents.search_items(Scope(study), "first")]


@pytest.mark.parametrize(
    ("searched", "leading"),
    [("f1_macro", "macro_f1"), ("Macro-F1", "macro_f1"), ("roc_auc", "auc"), ("f1", "f1")],
)
def test_the_searched_metric_leads_under_any_of_its_names(study, searched, leading):
    study = replace(
        study,
        runs=study.runs.assign(macro_f1=0.5),
        datasets={name: facts | {"metric": searched} for name, facts in study.datasets.items()},
    )
    assert Scope(study).metric == leading
