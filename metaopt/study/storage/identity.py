"""What decides the results on one data set, so that a store can refuse another study.

Beside the settings, methods and detectors, an identity lists `rules`: the changes to the protocol
since the first release that apply to it. Results made without one of them cannot be extended.
"""

import re
from collections.abc import Collection, Mapping
from typing import Any

from metaopt.detectors.catalogue import NETWORKS
from metaopt.filters.booster import WIDE_TABLE
from metaopt.methods.frontier.search import FrontierSearch
from metaopt.study.plan import Job, first_runs, refits_of
from metaopt.study.settings.study_file import storable_spec
from metaopt.study.setups.base import Setup
from metaopt.study.storage.migration import holds_code

_NETWORKS_RULE = "networks train on batches of one size, in another order"
_WIDE_RULE = "LightGBM splits a wide table more coarsely"
# These rules matter only to the results of these models.
_MODELS_OF_RULE: dict[str, Collection[str]] = {_NETWORKS_RULE: NETWORKS, _WIDE_RULE: ["lightgbm"]}


def identity_of(setup: Setup, jobs: list[Job]) -> dict[str, Any]:
    """All that decides the results on one data set."""
    methods = first_runs(jobs)
    judge = jobs[0].refits[0] if isinstance(jobs[0].method, FrontierSearch) else None
    return {
        "judge": judge and [judge.label, judge.identity, setup.settings["max_fpr"]],
        "settings": setup.identity(),
        "methods": {label: job.method_identity() for label, job in methods.items()},
        "specs": {label: storable_spec(job.spec) for label, job in methods.items()},
        "detectors": {label: refit.identity for label, refit in refits_of(jobs).items()},
        "rules": _rules(setup, jobs),
    }


def new_rules(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """The rules of the new identity that would have changed the results of the old."""
    models = [old["settings"].get(key) for key in ("tune", "model")]
    named = f"{models} {[*old['detectors'].values(), *old['specs'].values()]}"
    words = set(re.findall(r"[\w-]+", named.lower()))
    lacking = [rule for rule in new["rules"] if rule not in old["rules"]]
    return [r for r in lacking if r not in _MODELS_OF_RULE or words & set(_MODELS_OF_RULE[r])]


def _rules(setup: Setup, jobs: list[Job]) -> list[str]:
    settings, described = setup.settings, setup.description
    applies = setup.rules() | {
        "the threshold is set for the metric": jobs[0].sets_threshold
        and len(described.get("classes", ())) == 2
        and not settings["max_fpr"],
        "a store identifies the code of your own detector": any(
            holds_code(refit.identity) for refit in refits_of(jobs).values()
        ),
        _NETWORKS_RULE: True,
        _WIDE_RULE: len(described["features"]) > WIDE_TABLE,
    }
    return [rule for rule, holds in applies.items() if holds]
