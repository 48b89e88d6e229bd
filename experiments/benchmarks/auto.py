"""`auto` against its peers, counted in evaluations: python -m experiments.benchmarks.auto

Runs are kept in a file, so a stopped benchmark carries on, and reports on what it has.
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

from experiments.benchmarks.auto_problems import PROBLEMS
from experiments.benchmarks.auto_runs import one_run

SHORT, LONG = 300, 900
PEERS = [
    "pymoo:ga(population=20)",
    "pymoo:ga(population=50)",
    "nevergrad:DiscreteLenglerOnePlusOne",
    "nevergrad:NGOpt",
    "mealpy:OriginalGWO",
    "floating",
    "ga",
    "annealing",
    "hhfa",
    "optuna:tpe",
]
ABLATIONS = [
    "auto(surrogate=off)",
    "auto(guidance=rankings)",
    "auto(guidance=hints)",
    "auto(guidance=off)",
]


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
        for budget in [SHORT] * method.startswith("auto") + [LONG] * (method not in ABLATIONS)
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


def read(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def report(runs: pd.DataFrame) -> None:
    long, short = (runs[runs["budget"] == budget] for budget in (LONG, SHORT))
    order = [name for name in PROBLEMS if name in set(long["problem"])]
    medians = long.pivot_table("fitness", "problem", "method", "median").loc[order]
    show("Seeds", long.pivot_table("seed", "problem", "method", "count").loc[order].T)
    show(f"Median fitness x 1000 at {LONG}", 1000 * medians.T)
    # A peer that lacks some problems is ranked apart, on those that it has.
    gaps = medians.isna().any(axis=None)
    for table in [medians.dropna(axis="columns"), medians.dropna()] if gaps else [medians]:
        show(f"Mean rank on {len(table)} problems", table.rank(axis="columns").mean().sort_values())
        peer = table.drop(columns="auto").rank(axis="columns").mean().idxmin()
        rows = {name: _against(runs[runs["problem"] == name], peer) for name in table.index}
        show(
            f"Against {peer}",
            pd.DataFrame(rows).T.assign(held_out=[PROBLEMS[n].held_out for n in rows]),
        )
    show(
        f"Median fitness x 1000 at {SHORT}",
        1000 * short.pivot_table("fitness", "problem", "method", "median").loc[order],
    )


def _against(runs: pd.DataFrame, peer: str) -> dict[str, float]:
    theirs = runs[runs["method"] == peer]
    short, long = (runs[(runs["method"] == "auto") & (runs["budget"] == b)] for b in (SHORT, LONG))
    picked = pd.DataFrame(long["picked"].tolist())
    return {
        f"auto {SHORT}": 1000 * short["fitness"].median(),
        f"peer {LONG}": 1000 * theirs["fitness"].median(),
        "matches": short["fitness"].median() <= theirs["fitness"].median(),
        f"auto {LONG}": 1000 * long["fitness"].median(),
        "p worse": mannwhitneyu(long["fitness"], theirs["fitness"], alternative="greater").pvalue,
        **{
            f"{name} {figure}": table[figure].mean() * (1 if figure == "size" else 100)
            for figure in ("size", "inner", "test")
            for name, table in (("peer", theirs), ("auto", long), ("pick", picked))
        },
    }


def show(title: str, table: pd.DataFrame | pd.Series) -> None:
    print(f"\n{title}\n{table.to_string(float_format='{:.2f}'.format)}")


def draw(runs: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(12, 8), layout="constrained")
    runs = runs[runs["budget"] == LONG]
    for ax, (name, entry) in zip(figure.subplots(3, 4).flat, PROBLEMS.items(), strict=True):
        of_problem = runs[runs["problem"] == name]
        for index, method in enumerate(["auto", *PEERS]):
            if curves := of_problem[of_problem["method"] == method]["curve"].tolist():
                look = {
                    "color": f"C{index - 1}",
                    "linewidth": 1,
                    "linestyle": ["-", "--"][index % 2],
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
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=6)
    return figure


if __name__ == "__main__":
    main()
