"""The commands that run studies."""

from pathlib import Path
from typing import Annotated, Any

import typer

from metaopt.cli.options import Data, Json, Method, one_or_many, with_options
from metaopt.study.settings import groups
from metaopt.study.settings.groups import COMMAND_DEFAULTS

_DEMO: dict[str, Any] = {
    "runs": 9,
    "sample": 1500,
    "out": "demo",
    "name": "Which 6 of 40 columns reveal the attacks?",
    "note": "In this synthetic traffic, 6 planted columns of 40 reveal the attacks. Each method "
    "chooses columns on training rows, for a low fitness. A decision tree on its choice is then "
    "tested on held-out rows. The table has medians of runs.",
}


@with_options(groups.Methods, groups.WholeStudy, groups.Limits, groups.Running, defaults=_DEMO)
def demo(json: Json = False, **settings: Any) -> Any:
    """Compare methods on built-in synthetic traffic."""
    from metaopt import api
    from metaopt.cli import summary

    limit = {} if settings.keys() & {"iterations", "timeout"} else {"budget": 600}
    settings = _DEMO | limit | settings
    study = api.compare("synthetic", progress=True, **settings)
    return summary.as_json(study) if json else summary.show_demo(study, settings["out"])


@with_options(groups.SelectKeywords, defaults=COMMAND_DEFAULTS["select"])
def select(data: Data = None, method: Method = "auto", json: Json = False, **settings: Any) -> Any:
    """Choose features with one search, and test them beside all features."""
    return _run("select", one_or_many(data), json, settings | {"method": method})


@with_options(groups.Methods, groups.CompareKeywords)
def compare(data: Data = None, json: Json = False, **settings: Any) -> Any:
    """Compare methods over several runs: curves, tables and statistics."""
    return _run("compare", one_or_many(data), json, settings)


@with_options(groups.TuneKeywords, defaults=COMMAND_DEFAULTS["tune"])
def tune(
    data: Data = None,
    detector: Annotated[str, typer.Option(help="A name, or FILE.py:build.")] = "cnn",
    method: Method = "auto",
    json: Json = False,
    **settings: Any,
) -> Any:
    """Search a detector's hyperparameters, alone or with the features."""
    return _run(
        "tune", one_or_many(data), json, settings | {"detector": detector, "method": method}
    )


@with_options(groups.Running, groups.Revising)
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
) -> Any:
    """Run a study from a file."""
    from metaopt import api
    from metaopt.cli import output, summary

    if dry_run:
        given = {key: settings.get(key) for key in ("jobs", "shard")}
        plan = api.dry_run(study, size=size, **given)
        if json:
            return {"plan": plan.to_dict("records"), "seconds": plan["seconds"].sum()}
        return output.show_plan(plan)
    settings.setdefault("out", f"{study.stem}-{size}" if size else study.stem)
    result = api.run(study, size=size, progress=True, **settings)
    return summary.as_json(result) if json else summary.show_study(result, settings["out"])


def _run(command: str, data: Any, json: bool, settings: dict[str, Any]) -> Any:
    from metaopt import api
    from metaopt.cli import summary

    study = getattr(api, command)(data, progress=True, **settings)
    return summary.as_json(study) if json else summary.show_study(study, settings.get("out"))


COMMANDS = (demo, select, compare, tune, run)
