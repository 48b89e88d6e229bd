"""Reads a store of format 1 as format 2. Its facts differ, and each evaluation has a row.

Format 2 adds to each data set's identity its kind, the rules of the protocol that applied, and
digests of more of the data. It also identifies the user's code by its source. The digests of code
in format 1 cannot be compared with those, so they are marked as unchecked: resuming then replays
and scores stored runs instead.
"""

import re
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from metaopt.core import Evaluation, Record, check_limits

_UNCHECKED = " <unchecked>"
_DIGEST = re.compile(r"\s*<(?:<lambda>|[\w.]+) [0-9a-f]{12}>|\s*\b[0-9a-f]{16}\b|\s(?=\s|$)")
_MAY_HOLD_CODE = ("metric", "model", "tune", "space", "problem", "solver")
_TRANSFER = re.compile(r"transfer=[\w']+")
_SWARM_TRANSFER = re.compile(r"\b(SA|I)?PSO\([^)]*transfer='")
_CENTRED = ", centred"


def upgraded(facts: dict[str, Any]) -> dict[str, Any]:
    """The facts of a store of format 1, as format 2 has them."""
    if "search" in facts:
        facts["search"] = search = _unchecked(facts["search"], _MAY_HOLD_CODE)
        search["patience"] = None
        search["solver"] = _solver(search["solver"], on_features=False)
        search["budget"] = check_limits(search["budget"], search["iterations"], search["timeout"])
    labels = facts.get("settings", {}).get("labels", {})
    for name, identity in facts.get("identity", {}).items():
        settings = identity["settings"]
        kind = "function" if "problem" in settings else "tuning" if settings["tune"] else "features"
        identity["settings"] = {"kind": kind} | _unchecked(settings, _MAY_HOLD_CODE)
        identity["rules"] = []
        identity["specs"] = {
            label: _spec(labels.get(label, label)) for label in identity["methods"]
        }
        for part in ("methods", "detectors"):
            identity[part] = _unchecked(identity[part], identity[part])
        on_features = kind == "features" or settings.get("with_features")
        identity["methods"] = {k: _solver(v, on_features) for k, v in identity["methods"].items()}
        if name.removesuffix(_CENTRED) in facts["identity"].keys() - {name}:
            facts["datasets"][name]["centred_from"] = name.removesuffix(_CENTRED)
    return facts


def records_of_format_1(query: Callable[..., list[Any]], run: int) -> list[Record]:
    """The evaluations of a run. A repeat's row holds only its place in the trace."""
    rows = query(
        "SELECT iteration, seconds, candidate, cached, fitness, status, objectives, stages, "
        "hints, error FROM evaluations WHERE run = ? ORDER BY evaluation",
        run,
    )
    records, first = [], {}
    for iteration, seconds, key, cached, fitness, status, objectives, stages, hints, error in rows:
        if not cached:
            gains = np.frombuffer(zlib.decompress(hints), "<f4") if hints else None
            first[key] = Evaluation(
                float(fitness), _numbers(objectives), status, _numbers(stages), gains, error or ""
            )
        records.append(Record(iteration, seconds, key, bool(cached), first[key]))
    return records


def matches(stored: Any, now: Any) -> bool:
    """Whether a stored part of an identity is today's, as far as the store can tell."""
    if not (is_unchecked(stored) and isinstance(now, str)):
        return stored == now
    return stored in (now, _without_digests(now), _without_digests(_solver(now, on_features=False)))


def holds_code(identity: str) -> bool:
    """Whether a part of today's identity has a digest of the user's code, as format 1 had not."""
    return _DIGEST.search(identity) is not None


def is_unchecked(stored: Any) -> bool:
    return isinstance(stored, str) and stored.endswith(_UNCHECKED)


def shown(stored: Any) -> Any:
    return stored.removesuffix(_UNCHECKED) if is_unchecked(stored) else stored


def _numbers(blob: bytes | None) -> tuple[float, ...]:
    return tuple(np.frombuffer(blob or b"", "<f8").tolist())


def _unchecked(values: dict[str, Any], keys: Any) -> dict[str, Any]:
    return {key: _without_digests(each) if key in keys else each for key, each in values.items()}


def _without_digests(value: Any) -> Any:
    return _DIGEST.sub("", value) + _UNCHECKED if isinstance(value, str) else value


def _solver(identity: str, on_features: bool) -> str:
    """Bits were read in other ways. Where there may be none, the replay is left to tell."""
    if on_features:
        return _SWARM_TRANSFER.sub(r"\g<0>on the earlier scale ", identity)
    return _TRANSFER.sub("transfer", identity)


def _spec(spec: Any) -> Any:
    """Format 1 holds a Python object as its text, which starts with its class and is no spec."""
    return None if isinstance(spec, str) and re.match(r"<|[A-Z]\w*\(", spec) else spec
