"""A paper's claims, and metaopt's own goal, judged on a study's runs."""

from typing import Any, NamedTuple, get_args

import numpy as np
import pandas as pd

from metaopt.papers.claims import AS_PUBLISHED, Percentage, Time
from metaopt.report.published import PUBLISHED, PaperResults, Variant
from metaopt.report.significance import LOWER_IS_BETTER
from metaopt.study.analysis.statistics import (
    ALPHA,
    TOO_FEW,
    differences,
    rank_biserial,
    runs_needed,
    wilcoxon,
)
from metaopt.study.results import Study

FEWEST_RUNS = 5
TOLERANCE = 0.5
"""The points by which a measured percentage may fall short of a claimed one."""
FASTER = 0.9
"""The ratio of processor times below which one is faster. Repeats differ by up to a tenth."""

HOLDS, FAILS, NO_ROOM, UNTIMED = "holds", "does not hold", "cannot be tested", "not timed"
RULES = (
    f"A verdict needs {FEWEST_RUNS} runs. A value is reached within {TOLERANCE} points. A lead "
    "must be larger than the noise: the standard error over the runs or, if that is more, over the "
    f"test rows. A time is a median ratio of processor seconds, and must be under {FASTER}. The "
    "strongest rival is shown."
)

Claim = dict[str, Any]


class Judgement(NamedTuple):
    outcome: str
    evidence: str


def claims_table(study: Study) -> pd.DataFrame:
    """A row for each claim and data set: the evidence under each protocol, and the verdict."""
    results, rows = PaperResults(study), []
    for claim in results.paper.get("claims", ()):
        for data in claim["data"] or results.about:
            variant = results.variant(data, claim)
            protocols = [each for each in results.protocols if results.info(data, each)]
            judgements = {each: _examine(results, variant, each, claim) for each in protocols}
            rows.append(
                {"claim": claim["text"], "dataset": results.names(variant)["dataset"]}
                | {PUBLISHED: _as_published(results, variant, claim)}
                | dict.fromkeys(results.protocols)
                | {protocol: each.evidence for protocol, each in judgements.items()}
                | {"verdict": _verdict(results, variant, claim, judgements)}
            )
    return pd.DataFrame(rows).dropna(axis="columns", how="all")


def additions_table(study: Study) -> pd.DataFrame:
    """Our subset beside the paper's, with the same detector and protocol.

    The goal is the same test accuracy or better, with half the features or fewer.
    """
    results = PaperResults(study)
    pairs = [
        (theirs, theirs._replace(method=ours), protocol)
        for data in results.about
        for theirs in (results.variant(data, entry) for entry in results.paper.get("proposed", ()))
        for ours in results.paper["ours"]
        for protocol in results.protocols
    ]
    rows = []
    for theirs, ours, protocol in pairs:
        if (lead := _lead(results, ours, theirs, protocol, "accuracy")) is None:
            continue
        sizes = results.size(theirs, protocol), results.size(ours, protocol)
        # One failed run makes a large standard error, which must not excuse the loss it caused.
        noise = min(lead.noise, TOLERANCE)
        misses = {
            "less accurate": lead.points < -noise,
            "lower within noise": -noise <= lead.points < 0,
            "over half the features": 2 * sizes[1] > sizes[0],
        }
        goal = ", ".join(filter(misses.get, misses)) or "met"
        rows.append(
            results.names(theirs)
            | {"protocol": protocol.removesuffix(" protocol"), "ours": ours.method}
            | {"our cap": results.about[ours.data].get("caps", {}).get(ours.method)}
            | {"its features": sizes[0], "our features": sizes[1]}
            | {"its accuracy": lead.theirs, "our accuracy": lead.ours}
            | {"goal": goal if lead.runs >= FEWEST_RUNS else TOO_FEW}
        )
    return pd.DataFrame(rows).dropna(axis="columns", how="all")


def _finished(results: PaperResults, variant: Variant, protocol: str, metric: str) -> pd.Series:
    """A variant's values, or none while some of its runs are missing."""
    values = results.values(variant, protocol, metric)
    return values if len(values) >= results.planned(variant)["runs"] else values[:0]


class _Lead(NamedTuple):
    ours: float
    theirs: float
    points: float
    noise: float
    significant: bool
    """Whether the signed-rank test puts our variant ahead."""
    runs: int


def _lead(
    results: PaperResults, ours: Variant, theirs: Variant, protocol: str, metric: str
) -> _Lead | None:
    """How far one variant's mean is ahead of another's, over the runs that both have."""
    both = [_finished(results, variant, protocol, metric) for variant in (ours, theirs)]
    a, b = pd.concat(both, axis="columns", join="inner").to_numpy().T
    if not len(a):
        return None
    gaps = differences(a, b) * _sign(metric)
    noise = gaps.std(ddof=1) / np.sqrt(len(gaps)) if len(gaps) > 1 else 0
    if metric == "accuracy":
        test_rows = results.info(theirs.data, protocol)["test_rows"]
        noise = max(noise, np.sqrt(b.mean() * (100 - b.mean()) / test_rows))
    return _Lead(a.mean(), b.mean(), gaps.mean(), noise, _is_ahead(gaps), len(gaps))


def _sign(metric: str) -> int:
    return -1 if metric in LOWER_IS_BETTER else 1


def _is_ahead(gaps: Any) -> bool:
    return rank_biserial(gaps) > 0 and wilcoxon(gaps) < ALPHA


def _examine(results: PaperResults, variant: Variant, protocol: str, claim: Claim) -> Judgement:
    metric, rivals = claim["figure"], _rivals(results, variant, claim)
    runs = {
        name: _finished(results, each, protocol, "accuracy").index
        for name, each in {variant.method: variant, **rivals}.items()
    }
    if lacking := [name for name, seeds in runs.items() if seeds.empty]:
        return Judgement(TOO_FEW, f"{lacking[0]} lacks runs")
    if claim["reaches"] is not None:
        mean = results.values(variant, protocol, metric).mean()
        holds = (claim["reaches"] - mean) * _sign(metric) <= TOLERANCE
        judgement = Judgement(HOLDS if holds else FAILS, f"{mean:.2f}")
    elif metric in get_args(Time):
        judgement = _by_time(results, variant, rivals, protocol, metric)
    elif isinstance(claim["significantly"], list) and claim["significantly"]:
        judgement = _by_one_test(results, variant, rivals, protocol, claim["significantly"])
    else:
        judgement = _by_leads(results, variant, rivals, protocol, claim)
    is_enough = min(map(len, runs.values())) >= FEWEST_RUNS
    return judgement if is_enough else judgement._replace(outcome=TOO_FEW)


def _by_leads(
    results: PaperResults, variant: Variant, rivals: dict[str, Variant], protocol: str, claim: Claim
) -> Judgement:
    metric, leads = claim["figure"], {}
    for name, rival in rivals.items():
        if (lead := _lead(results, variant, rival, protocol, metric)) is None:
            return Judgement(TOO_FEW, f"{name} lacks runs")
        leads[name] = lead
    if claim["significantly"]:
        if min(lead.runs for lead in leads.values()) < runs_needed(1):
            return Judgement(TOO_FEW, f"the test needs {runs_needed(1)} runs")
        # Every rival must be beaten, so the tests need no correction for their number.
        won = [lead.points > 0 and lead.significant for lead in leads.values()]
        evidence = f"ahead of {sum(won)} of {len(won)} at p < {ALPHA}"
        return Judgement(HOLDS if all(won) else FAILS, evidence)
    name, closest = min(leads.items(), key=lambda each: each[1].points)
    evidence = _against(closest.ours, closest.theirs, name, metric)
    if all(lead.points > max(lead.noise, claim["by"]) for lead in leads.values()):
        return Judgement(HOLDS, evidence)
    is_possible = 0 < closest.theirs + _sign(metric) * claim["by"] < 100
    if claim["by"] and metric in get_args(Percentage) and not is_possible:
        return Judgement(NO_ROOM, evidence)
    is_close = -min(closest.noise, TOLERANCE) <= closest.points - claim["by"]
    return Judgement(FAILS, evidence + ", within noise" * bool(is_close))


def _by_one_test(
    results: PaperResults,
    variant: Variant,
    rivals: dict[str, Variant],
    protocol: str,
    metrics: list[str],
) -> Judgement:
    """One signed-rank test, of the mean lead over each rival in each metric."""
    leads = (
        _lead(results, variant, each, protocol, m) for each in rivals.values() for m in metrics
    )
    gaps = np.array([lead.points for lead in leads if lead])
    evidence = f"ahead in {np.sum(gaps > 0)} of {len(gaps)} pairs, p = {wilcoxon(gaps):.2g}"
    return Judgement(HOLDS if _is_ahead(gaps) else FAILS, evidence)


def _by_time(
    results: PaperResults, variant: Variant, rivals: dict[str, Variant], protocol: str, metric: str
) -> Judgement:
    """The median leaves out the imports, which a first run pays for."""
    ours = _finished(results, variant, protocol, metric)
    theirs = {name: _finished(results, each, protocol, metric) for name, each in rivals.items()}
    if ours.empty or any(each.empty for each in theirs.values()):
        return Judgement(UNTIMED, "it takes whole runs on one thread, as with --jobs 1")
    ratio, name = max(((ours / each).median(), name) for name, each in theirs.items())
    return Judgement(HOLDS if ratio < FASTER else FAILS, _times(ratio, name))


def _as_published(results: PaperResults, variant: Variant, claim: Claim) -> str | None:
    """The paper's own evidence, where the study file has all of it."""
    metric = "seconds" if claim["figure"] in get_args(Time) else claim["figure"]
    if claim["reaches"] is not None:
        return f"{claim['reaches']:.2f}"
    ours = results.published.get(variant, {}).get(metric)
    rivals = _rivals(results, variant, claim).items()
    theirs = [(results.published.get(each, {}).get(metric), name) for name, each in rivals]
    if claim["significantly"] or ours is None or any(value is None for value, _ in theirs):
        return None
    value, name = (min if metric == "seconds" or _sign(metric) < 0 else max)(theirs)
    return (
        _times(ours / value, name) if metric == "seconds" else _against(ours, value, name, metric)
    )


def _against(ours: float, theirs: float, rival: str, metric: str) -> str:
    digits = ".4g" if metric == "fitness" else ".2f"
    return f"{ours:{digits}} against {theirs:{digits}} ({rival})"


def _times(ratio: float, rival: str) -> str:
    return f"{ratio:.2f}× ({rival})"


def _rivals(results: PaperResults, variant: Variant, claim: Claim) -> dict[str, Variant]:
    """Each rival, named by what sets it apart."""
    rivals = (_rival(results, variant, each) for each in claim["over"])
    return {" + ".join(part for part in rival if part not in variant): rival for rival in rivals}


def _rival(results: PaperResults, variant: Variant, name: str | dict[str, Any]) -> Variant:
    if isinstance(name, dict):
        return results.variant(variant.data, name)
    if name in results.about:
        return variant._replace(data=name)
    is_detector = name in results.study.settings["detectors"]
    return variant._replace(**{"detector" if is_detector else "method": name})


def _verdict(
    results: PaperResults, variant: Variant, claim: Claim, judgements: dict[str, Judgement]
) -> str:
    if results.info(variant.data).get("synthetic"):
        return "no verdict from synthetic data"
    stand_in = results.about[variant.data]["stand_in"]
    if stand_in and claim["reaches"] is not None:
        return "no verdict from a stand-in"
    outcomes = {protocol: each.outcome for protocol, each in judgements.items()}
    found = set(outcomes.values())
    if unknown := found & {TOO_FEW, UNTIMED}:
        return max(unknown)
    held = [protocol for protocol, outcome in outcomes.items() if outcome == HOLDS]
    if found == {FAILS}:
        cut = [results.planned(each)["cut"] for each in _rivals(results, variant, claim).values()]
        on_fewer_rows = results.planned(variant)["cut"] and not any(cut)
        verdict = f"{FAILS} here" + ", on fewer rows" * on_fewer_rows
    elif len(found) == 1:
        verdict = found.pop()
    elif NO_ROOM in found:
        verdict = "; ".join(f"{each} under the {protocol}" for protocol, each in outcomes.items())
    elif held == [AS_PUBLISHED] and variant.data in results.paper.get("names_test_file", ()):
        verdict = "holds only on a random split, not on the split that the paper states"
    else:
        verdict = f"holds only under the {held[0]}"
    return f"{verdict} (on the stand-in)" if stand_in else verdict
