"""All the cases of a study, loaded and checked against each other."""

import logging
import math
from typing import Any

from metaopt.core import InputError, unknown
from metaopt.study.case import Case, ready_problem
from metaopt.study.centring import CENTRED
from metaopt.study.config import DataConfig, StudyConfig
from metaopt.study.detector_entries import as_refit
from metaopt.study.paper import check_names

log = logging.getLogger("metaopt")


def load_cases(config: StudyConfig) -> list[Case]:
    """Check every name in the study, and load its data."""
    cases = []
    for each in config.data_configs():
        cases.append(Case(each))
        if each.centre_bias:
            cases.append(_centred(each, cases[-1]))
        elif each.paper_protocol:
            cases.append(Case(each, sound=cases[-1]))
    names = [case.name for case in cases]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two data sets are called {repeated[0]!r}. Give each its own name.")
    labels = [label for case in cases for label in case.methods]
    if config.reference and config.reference not in labels:
        raise unknown("reference method", config.reference, labels)
    if config.paper:
        check_names(config.paper, cases)
        for case in cases:
            case.facts["paper"] = case.in_paper | {"detectors": _planned(case, config.runs)}
    for case in cases:
        for finding in case.facts.get("findings", ()):
            if finding["serious"]:
                log.warning("%s: %s", case.name, finding["text"])
    return cases


def _planned(case: Case, runs: int) -> dict[str, dict[str, Any]]:
    """For each detector, the runs that it is to have, and whether its training rows are cut."""
    planned = {}
    for label, refit in ((label, as_refit(each)) for label, each in case.detectors.items()):
        sampled = case.config.sample == case.facts["rows"]
        cut = sampled or (refit.rows or math.inf) < case.facts["train_rows"]
        planned[label] = {"runs": min(refit.runs or runs, runs), "cut": cut}
    return planned or {"": {"runs": runs, "cut": False}}


def _centred(config: DataConfig, shifted: Case) -> Case:
    if not isinstance(config.source, str) or not shifted.problem or shifted.problem.space.mask:
        raise InputError(f"centre_bias needs a continuous test function, not {shifted.name}.")
    twin = {"source": ready_problem(config, shifted=False), "name": shifted.name + CENTRED}
    return Case(config.model_copy(update=twin))
