"""The commands that search nothing."""

import logging
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

from metaopt.cli.options import Data, Json, one_or_many, with_options
from metaopt.study.settings import groups


@with_options(groups.Files, groups.Reading)
def inspect(data: Data = None, json: Json = False, **settings: Any) -> Any:
    """Show what was read, what was set aside and why, and the audit."""
    from metaopt.cli import output
    from metaopt.study.datasets import inspect_data

    facts = inspect_data(one_or_many(data), **settings)
    if json:
        return facts
    classes = ", ".join(f"{name} {count:,}" for name, count in facts["classes"].items())
    output.say(
        f"{facts['name']}: {facts['rows']:,} rows, {len(facts['features']):,} features",
        f"Classes: {classes or 'none'}",
        *([f"Test data: {facts['test_rows']:,} rows"] if facts["test_rows"] else []),
        f"Features: {', '.join(facts['features'])}",
        *facts["notes"],
        *(f"{'Serious: ' * each['serious']}{each['text']}" for each in facts["findings"]),
    )


@with_options(groups.Style)
def report(
    sources: Annotated[
        list[Path],
        typer.Argument(
            metavar="DIR...",
            help="A study's folder; several, to merge them into --out; "
            "or a CSV of method, run, evaluation and fitness.",
        ),
    ],
    out: Annotated[Path | None, typer.Option(help="Where to write, if not beside it.")] = None,
    reference: Annotated[str | None, typer.Option(help="The method to test against.")] = None,
    jobs: Annotated[int | None, typer.Option(help="Cores to use (all).")] = None,
    json: Json = False,
    **style: Any,
) -> Any:
    """Redraw a study's report from its store, or plot curves from elsewhere."""
    from metaopt import api
    from metaopt.cli import output, summary
    from metaopt.core import InputError
    from metaopt.study.storage.merging import merge_stores

    if len(sources) > 1:
        if not out:
            raise InputError("Several studies are merged into a new folder. Name it, with --out.")
        merge_stores(sources, out)
        sources = [out]
    study, folder = api.redraw(sources[0], out=out, reference=reference, jobs=jobs, **style)
    if study.datasets and "command" in study.settings:
        return summary.as_json(study) if json else summary.show_study(study, folder)
    return {"report": str(folder / "report.html")} if json else output.show_saved(folder)


@with_options(groups.TextFormat)
def predict(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The --out of select or tune.")],
    data: Annotated[list[str], typer.Argument(metavar="DATA", help="The flows to score.")],
    out: Annotated[Path | None, typer.Option(help="The CSV file to write (stdout).")] = None,
    build: Annotated[
        str | None, typer.Option(metavar="FILE.py:NAME", help="The function of your own network.")
    ] = None,
    json: Json = False,
    **settings: Any,
) -> Any:
    """Score new flows with a saved detector."""
    from metaopt.cli import output
    from metaopt.report.words import title
    from metaopt.study.predicting import write_predictions

    target = out or (None if json else sys.stdout.buffer)
    with redirect_stdout(sys.stderr):  # what a user's network prints is no part of the CSV
        facts = write_predictions(folder, one_or_many(data), target, build=build, **settings)
    if json:
        return facts
    flagged = "" if facts["alerts"] is None else f", and {facts['alerts']:,} are flagged"
    lines = [f"{facts['rows']:,} rows were scored{flagged}."]
    if test := facts["test"]:
        shown = ("accuracy", "balanced_accuracy", "precision", "recall", "f1", "fpr")
        figures = [f"{title(name)} {test[name]:.2%}" for name in shown if test[name] is not None]
        labelled = facts["labelled_rows"]
        whose = "their labels" if labelled == facts["rows"] else f"the labels of {labelled:,}"
        lines.append(f"Against {whose}: {', '.join(figures)}.")
    elif facts["label_warnings"]:
        lines.append("No metrics are given, since their labels cannot be trusted.")
    tell: Any = output.say if out else logging.getLogger("metaopt").info
    tell("\n".join(lines))


def list_(json: Json = False) -> Any:
    """List the solvers, filters, models, detectors and data sets."""
    from metaopt.cli import output
    from metaopt.cli.catalogue import catalogue

    if json:
        return catalogue()
    for kind, entries in catalogue().items():
        output.show_table([kind, ""], entries.items(), text_columns=2)
        output.say("")


def centre_bias(
    solvers: Annotated[str | None, typer.Argument(metavar="[A,B]", help="By default, all.")] = None,
    function: Annotated[str, typer.Option(help="A continuous test function.")] = "sphere",
    dim: Annotated[int, typer.Option(help="Its number of variables.")] = 10,
    budget: Annotated[int, typer.Option(help="Candidates in a run.")] = 3000,
    runs: Annotated[int, typer.Option(help="Runs, each with another optimum.")] = 5,
    json: Json = False,
) -> Any:
    """Show which solvers only look good when the optimum is at the centre."""
    from metaopt import testing
    from metaopt.cli import output

    table = testing.centre_bias(solvers, function, dim=dim, budget=budget, runs=runs).reset_index()
    if json:
        return {"solvers": table.to_dict("records")}
    output.show_table(
        list(table.columns),
        (
            [solver, *(f"{each:.3g}" for each in figures), "yes" if biased else "no"]
            for solver, *figures, biased in table.itertuples(index=False)
        ),
    )


COMMANDS = (inspect, report, predict, list_, centre_bias)
