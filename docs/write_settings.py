"""Writes settings.md from the declarations of the settings: `make api`."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, get_args, get_origin

from metaopt.cli.options import flag_of
from metaopt.papers import claims
from metaopt.papers.protocols import PaperProtocol
from metaopt.study import plan
from metaopt.study.settings import groups

PAGE = Path(__file__).with_name("settings.md")

OPENING = """\
# Settings

A setting has one name as a Python keyword, as a key of a [study file](studies.md) and, with
hyphens, as an option: `--max-features`. A list may be text with commas, but
{singular} take one item at a time. `make api` writes this page from the code.

A setting that would have no effect on the study is refused.

{defaults}"""

STUDY = {
    "Reading the data": (groups.Files, groups.Reading),
    "Splits and tests": (groups.Protocol, groups.Testing),
    "The fitness and its constraints": (groups.Fitness, groups.Constraints),
    "Feature selection": (groups.Selection,),
    "Tuning": (groups.Tuning,),
    "Methods and their limits": (groups.Methods, groups.Limits, groups.Function),
    "The whole study": (groups.WholeStudy,),
    "Running (not in a study file)": (groups.Running, groups.Reduced, groups.Revising),
}
TABLES = {
    "`[[data]]`": (groups.DataTable, groups.Shared, groups.Files),
    "A table in `[methods]`": (plan.MethodTable,),
    "A table in `[detectors]`": (plan.DetectorTable,),
    "`paper_protocol`, in `[[data]]`": (PaperProtocol, groups.Shared),
    "`published`, in `[[data]]`": (claims.Published,),
    "`[style]`": (groups.Style,),
    "`[paper]`": (claims.Paper,),
    "`[[paper.claims]]`": (claims.Claim,),
}


def page() -> str:
    singular = ", ".join(f"`{flag_of(key)}`" for key in ("detectors", "groups", "starts"))
    defaults = " ".join(
        f"`{command}` starts from {', '.join(f'`{_written(*each)}`' for each in own.items())}."
        for command, own in groups.COMMAND_DEFAULTS.items()
        if own
    )
    blocks = [OPENING.format(singular=singular, defaults=defaults)]
    for heading, members in STUDY.items():
        blocks += [f"## {heading}", _table(_keys(members))]
    blocks.append("## Tables of a study file")
    blocks.append("`[[data]]` and `paper_protocol` also take the settings of the first six tables.")
    for heading, (table, *inherited) in TABLES.items():
        above = _keys(inherited)
        own = {key: each for key, each in _keys([table]).items() if key not in above}
        blocks += [f"### {heading}", _table(own)]
    return "\n\n".join(blocks) + "\n"


def _keys(members: Iterable[type]) -> dict[str, groups.Declared]:
    return {key: each for group in members for key, each in groups.declared(group).items()}


def _table(keys: dict[str, groups.Declared]) -> str:
    rows = ["| Setting, with its default | Meaning |", "|---|---|"]
    for key, each in keys.items():
        default = each.setting.default
        shown = key if default in (None, "", [], {}) else _written(key, default)
        choices = get_args(each.type) if get_origin(each.type) is Literal else ()
        listed = ", ".join(f"`{choice}`" for choice in choices)
        words = [each.setting.help, "Required." * each.required, listed and f"One of {listed}."]
        rows.append(f"| `{shown}` | {' '.join(filter(None, words))} |")
    return "\n".join(rows)


def _written(key: str, value: object) -> str:
    return f"{key}={json.dumps(value)}"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8", newline="\n")
