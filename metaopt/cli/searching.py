"""The commands that run studies."""

from pathlib import Path
from typing import Annotated, Any

import typer

from metaopt.cli.options import (
    LIMITS,
    MODEL,
    RUNNING,
    SEARCH,
    TUNING,
    Data,
    Json,
    names,
    one_or_many,
    option,
    shared,
)

_METHOD = {"method": option(str, "A name from `metaopt list`, or NAME(setting=value).")}
_RUNS = {
    "methods": names("Names from `metaopt list`, NAME(setting=value), or FILE.py:Class."),
    "runs": option(int, "Seeds for each method (10)."),
    "reference": option(str, "The method that the others are tested against (the first)."),
}
_REDUCED = {
    "reduced": option(str, "Also write the data with only the chosen columns.", metavar="FILE")
}
_COMPARE = {
    "detector": names("The detectors to report with (the model's library twin)."),
    "tune": option(str, "Compare on tuning this detector, not on features.", metavar="DETECTOR"),
    "protocol": option(str, "holdout (default), repeated or nested."),
    "outer_folds": option(int, "The folds of the nested protocol (5)."),
    "centre_bias": option(bool, "Run a test function again, centred.", "--centre-bias"),
}
_SELECT = {
    "final_pick": option(
        bool, "Score the finalists again on fresh folds (on).", "--final-pick/--no-final-pick"
    ),
    "detector": names("The detector to report with and save (lightgbm).", "NAME"),
    "refits": option(int, "Refits with other seeds, to show the spread (3)."),
}


@shared(_RUNS, LIMITS, RUNNING)
def demo(json: Json = False, **settings: Any) -> None:
    """Compare methods on built-in synthetic traffic."""
    limit = {} if settings.keys() & {"iterations", "timeout"} else {"budget": 600}
    _run(
        "compare",
        "synthetic",
        json,
        {"runs": 9, "sample": 1500, "out": "demo", **limit, **settings},
    )


@shared(_METHOD, MODEL, _SELECT, _REDUCED, *SEARCH)
def select(data: Data = None, json: Json = False, **settings: Any) -> None:
    """Choose features with one search, and test them beside all features."""
    _run("select", one_or_many(data), json, settings)


@shared(_RUNS, MODEL, _COMPARE, TUNING, *SEARCH)
def compare(data: Data = None, json: Json = False, **settings: Any) -> None:
    """Compare methods over several runs: curves, tables and statistics."""
    _run("compare", one_or_many(data), json, settings)


@shared(_METHOD, TUNING, _REDUCED, *SEARCH)
def tune(
    data: Data = None,
    detector: Annotated[str, typer.Option(help="The detector to tune.")] = "cnn",
    json: Json = False,
    **settings: Any,
) -> None:
    """Search a detector's hyperparameters, alone or with the features."""
    _run("tune", one_or_many(data), json, settings | {"detector": detector})


@shared(RUNNING)
def run(
    study: Annotated[
        Path, typer.Argument(metavar="STUDY.toml", help="A file, or a study from `metaopt list`.")
    ],
    size: Annotated[
        str | None, typer.Option(help="One of the file's sizes: smoke, standard or full.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the plan and its time.")] = False,
    json: Json = False,
    **settings: Any,
) -> None:
    """Run a study from a file."""
    from metaopt import api
    from metaopt.cli import output, summary

    if dry_run:
        output.show_plan(api.plan(study, size=size, jobs=settings.get("jobs")), json)
    else:
        settings.setdefault("out", f"{study.stem}-{size}" if size else study.stem)
        result = api.run(study, size=size, progress=True, **settings)
        summary.show_study(result, settings["out"], json)


def _run(command: str, data: Any, json: bool, settings: dict[str, Any]) -> None:
    from metaopt import api
    from metaopt.cli import summary

    study = getattr(api, command)(data, progress=True, **settings)
    summary.show_study(study, settings.get("out"), json)


COMMANDS = (demo, select, compare, tune, run)
