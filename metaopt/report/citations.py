"""The sources of a study's methods, from the References of their docstrings."""

import inspect
import re

from metaopt.core import solver_registry, split_list
from metaopt.filters import EXTRACTORS, FILTERS
from metaopt.study.results import Study


def method_sources(study: Study) -> dict[str, str]:
    """The references of each registered name that the study's methods are made of."""
    labels = study.settings.get("methods") or ()
    names = [part.partition("(")[0] for label in labels for part in split_list(str(label), "+")]
    sources = {}
    for name in names:
        for registry in (solver_registry(), FILTERS, EXTRACTORS):
            if name in registry and (cited := _references(registry[name])):
                sources[name] = cited
    return sources


def _references(method: object) -> str:
    entries = re.findall(r"^\.\. \[\w+\] (.+(?:\n +.+)*)", inspect.getdoc(method) or "", re.M)
    return " ".join(" ".join(entries).split())
