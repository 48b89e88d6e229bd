"""`auto` against its peers, counted in evaluations: python -m experiments.benchmarks.auto

Runs are kept in a file, so a stopped benchmark carries on, and reports on what it has.

The peers include the best of seven mealpy optimizers (`BaseGA`), and the best two and the fourth
of 21 metaopt solvers, by mean rank on five design problems with 3 seeds. The curves are runs of
900: `auto` paces itself by its budget, so a run of 300 can end lower than they stand there.
"""

import argparse
import json
from concurrent.futures import ProcessPoolExecutor, as_completed
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import mannwhitneyu

from experiments.benchmarks.auto.problems import PROBLEMS
from experiments.benchmarks.auto.runs import one_run

SHORT, LONG = 300, 900
PEERS = [
    "pymoo:ga(population=20)",
    "pymoo:ga(population=50)",
    "nevergrad:DiscreteLenglerOnePlusOne",
    "nevergrad:NGOpt",
    "mealpy:BaseGA",
    "mealpy:OriginalGWO",
    "floating",
    "ga",
    "annealing",
    "one-plus-one",
    "optuna:tpe",
]
# Each leaves out one ingredient, at the budget where it should matter, on the design problems.
ABLATIONS = {
    "auto(guidance=hints)": SHORT,
    "auto(guidance=rankings)": SHORT,
    "auto(crossover=0)": SHORT,
    "auto(surrogate=off)": SHORT,
    "auto(gap=0)": LONG,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=Path, default=Path("auto-runs.jsonl"))
    parser.add_argument("--seeds", type=int, default=15)
    parser.add_argument("--methods", nargs="*", default=["auto", *PEERS, *ABLATIONS])
    parser.add_argument("--problems", nargs="*", default=list(PROBLEMS))
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--figure", type=Path)
    options = parser.parse_args()
    options.runs.touch()
    done = {(r["problem"], r["method"], r["budget"], r["seed"]) for r in read(options.runs)}
    jobs = [
        (problem, method, budget, seed)
        for seed in range(options.seeds)
        for problem in options.problems
        for method in options.methods
        for budget in _budgets(method, problem)
        if (problem, method, budget, seed) not in done and (method != "floating" or seed == 0)
    ]
    with (
        ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool,
        options.runs.open("a") as file,
    ):
        for future in as_completed([pool.submit(one_run, *job) for job in jobs]):
            print(json.dumps(future.result()), file=file, flush=True)
    runs = pd.DataFrame(read(options.runs))
    runs["fitness"] = [curve[-1] for curve in runs["curve"]]
    report(runs)
    if options.figure:
        draw(runs).savefig(options.figure, dpi=110)


def _budgets(method: str, problem: str) -> list[int]:
    if method in ABLATIONS:
        return [] if PROBLEMS[problem].held_out else [ABLATIONS[method]]
    return [SHORT, LONG] if method == "auto" else [LONG]


def read(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def report(runs: pd.DataFrame) -> None:
    long = runs[(runs["budget"] == LONG) & ~runs["method"].isin(ABLATIONS)]
    order = [name for name in PROBLEMS if name in set(long["problem"])]
    medians = long.pivot_table("fitness", "problem", "method", "median").loc[order]
    show("Seeds", long.pivot_table("seed", "problem", "method", "count").loc[order].T)
    show(f"Median fitness x 1000 at {LONG}", 1000 * medians.T)
    complete = medians.dropna(axis="columns")
    held_out = np.array([PROBLEMS[name].held_out for name in order])
    parts = {"all": complete, "design": complete[~held_out], "held out": complete[held_out]}
    # A peer that lacks some problems is ranked apart, on those that it has.
    parts[f"the {len(medians.dropna())} that all ran"] = medians.dropna()
    ranks = pd.DataFrame({name: part.rank(axis="columns").mean() for name, part in parts.items()})
    show("Mean rank", ranks.sort_values("all"))
    if "auto" not in complete:
        return
    peers = ranks["all"].drop("auto").dropna().sort_values().index
    peer, short = peers[0], runs[(runs["method"] == "auto") & (runs["budget"] == SHORT)]
    matched = complete[peers].ge(short.groupby("problem")["fitness"].median(), axis="index")
    show(f"Problems on which auto's {SHORT} match a peer's {LONG}", matched.sum())
    against = pd.DataFrame([_against(runs[runs["problem"] == n], peer) for n in order], order)
    for name, table in (("design", against[~held_out]), ("held out", against[held_out])):
        show(f"Against {peer}, {name}", pd.concat([table, table.mean().to_frame("mean").T]))
    ablations = runs[runs["method"].isin(ABLATIONS)].groupby("method")
    show("Ablations", pd.DataFrame({name: _worth(without, runs) for name, without in ablations}).T)


def _against(runs: pd.DataFrame, peer: str) -> dict[str, float]:
    theirs = runs[runs["method"] == peer]
    short, long = (runs[(runs["method"] == "auto") & (runs["budget"] == b)] for b in (SHORT, LONG))
    picked = pd.DataFrame(long["picked"].tolist())
    return {
        f"auto {SHORT}": 1000 * short["fitness"].median(),
        f"peer {LONG}": 1000 * theirs["fitness"].median(),
        "matches": float(short["fitness"].median() <= theirs["fitness"].median()),
        f"auto {LONG}": 1000 * long["fitness"].median(),
        "p worse": _p_greater(long["fitness"], theirs["fitness"]),
        **{
            f"{name} {figure}": table[figure].mean() * (1 if figure == "size" else 100)
            for figure in ("size", "inner", "test")
            for name, table in (("peer", theirs), ("auto", long), ("pick", picked))
        },
        "p less accurate": _p_greater(theirs["test"], picked["test"]),
    }


def _worth(without: pd.DataFrame, runs: pd.DataFrame) -> dict[str, float]:
    """How much higher the fitness is without an ingredient, as a geometric mean over problems."""
    whole = runs[(runs["method"] == "auto") & (runs["budget"] == without["budget"].iloc[0])]
    lacking, having = (np.log(t["fitness"]).groupby(t["problem"]) for t in (without, whole))
    rise = (lacking.mean() - having.mean()).dropna()
    variance = (lacking.sem() ** 2 + having.sem() ** 2).dropna()
    return {
        "seeds": lacking.size().min(),
        "rise %": 100 * np.expm1(rise.mean()),
        "standard error": 100 * np.sqrt(variance.sum()) / len(rise),
        "problems worse": (rise > 1e-9).sum(),
        "better": (rise < -1e-9).sum(),
    }


def _p_greater(first: pd.Series, second: pd.Series) -> float:
    return mannwhitneyu(first, second, alternative="greater").pvalue


def show(title: str, table: pd.DataFrame | pd.Series) -> None:
    print(f"\n{title}\n{table.to_string(float_format='{:.2f}'.format)}")


def draw(runs: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(12, 14), layout="constrained")
    runs = runs[runs["budget"] == LONG]
    for ax, (name, entry) in zip(figure.subplots(6, 3).flat, PROBLEMS.items(), strict=True):
        of_problem = runs[runs["problem"] == name]
        for index, method in enumerate(["auto", *PEERS]):
            if curves := of_problem[of_problem["method"] == method]["curve"].tolist():
                look = {
                    "color": f"C{(index - 1) % 10}",
                    "linewidth": 1,
                    "linestyle": "--" if index > 10 else "-",
                }
                look = look if index else {"color": "black", "linewidth": 2, "zorder": 3}
                ax.plot(np.arange(1, LONG + 1), np.median(curves, axis=0), label=method, **look)
        if ends := [line.get_ydata()[-1] for line in ax.lines]:
            early = np.median([line.get_ydata()[60] for line in ax.lines])
            ax.set_ylim(min(ends) - 0.05 * (early - min(ends)), early)
        ax.axvline(SHORT, color="0.8", linewidth=0.8)
        ax.set_title(name + " (held out)" * entry.held_out, fontsize=10)
    figure.supylabel("median best fitness")
    figure.supxlabel("distinct evaluations")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    return figure


if __name__ == "__main__":
    main()
