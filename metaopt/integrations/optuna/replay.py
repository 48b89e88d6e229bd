"""Rebuilds a solver's state from the trials of an Optuna study, which holds no other state.

A study is a series of rounds. A round is one run of the solver on a fixed space, and its first
trial stores the plan from which it is replayed. Each trial stores a ticket: its round, batch and
row, and a checksum of its point, so that a solver that has changed is never told another's result.
A trial that finds every row of the batch taken has no ticket, and gets its point by `Lookahead`.
"""

import zlib
from bisect import bisect, insort
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from optuna.distributions import distribution_to_json, json_to_distribution
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from metaopt.core import Evaluation, Problem, Search, Solver
from metaopt.integrations.optuna.lookahead import Lookahead
from metaopt.integrations.optuna.trials import (
    Distributions,
    by_position,
    evaluation_of,
    objective_names,
    point_of,
    space_of,
    widen,
)

MARK = "metaopt"
"""A trial's system attribute: its number, and any `ticket` and `plan`."""
# A row's worker is presumed dead once this many later trials without a ticket have finished,
# and two more for each trial that is running.
_PATIENCE = 32


class Ticket(NamedTuple):
    round: int
    batch: int
    row: int
    checksum: int


# A trial's score, and its parameters' names. A failed one may have stopped early, so it has none.
Outcome = tuple[Evaluation, frozenset[str]]
# The values of a trial that asked for only some of the parameters, and its score.
Branch = tuple[dict[str, Any], Evaluation]


class Handout(NamedTuple):
    """What a trial stores, and its value of each parameter of the round."""

    mark: dict[str, Any]
    union: Distributions
    candidate: dict[str, Any]


class Round:
    """One search, whose batches are handed out row by row."""

    def __init__(
        self,
        plan: dict[str, Any],
        solver: Solver,
        trials: Sequence[FrozenTrial],
        directions: Sequence[StudyDirection],
    ) -> None:
        self.plan = plan
        self.union: Distributions = {
            name: by_position(json_to_distribution(text)) if text else None
            for name, text in plan["space"]
        }
        problem = Problem()
        space = problem.space = space_of(self.union)
        problem.objectives = objective_names(len(directions))
        seeds = [trials[number] for number in plan["starts"]]
        fills = np.random.default_rng([plan["seed"], 1]).random((len(seeds), space.dim))
        points = [point_of(trial, space, fill) for trial, fill in zip(seeds, fills, strict=True)]
        problem.starts = space.decode(np.array(points)) if seeds else []
        self.search = Search(problem, solver, budget=plan["budget"], seed=plan["seed"])
        self._known = {
            self._key(start): evaluation_of(trial, directions)
            for start, trial in zip(problem.starts, seeds, strict=True)
        }
        self.lookahead = Lookahead(solver, space, len(directions))
        self._branches: list[Branch] = []
        self.open: list[Ticket] = []
        self.batch = -1
        self._ask()

    def advance(self, results: dict[Ticket, Outcome]) -> None:
        """Tell the solver every batch that is scored in full, and find the rows that are `open`."""
        while not self.search.done:
            scored, branches = self._scored(results)
            self.open = [ticket for ticket in self.rows if ticket not in scored]
            if self.open:
                return
            self._branches = branches
            self.search.tell([self._known.get(key) or scored[row] for key, row in self._asked])
            self._ask()

    def _scored(
        self, results: dict[Ticket, Outcome]
    ) -> tuple[dict[Ticket, Evaluation], list[Branch]]:
        """A row with all of an earlier branch's values would repeat it, and so takes its score."""
        scored, branches = {}, list(self._branches)
        for ticket, candidate in self.rows.items():
            values = candidate.items()
            if repeat := next((score for used, score in branches if used.items() <= values), None):
                scored[ticket] = repeat
            elif ticket in results:
                scored[ticket], names = results[ticket]
                if names and not names >= candidate.keys():
                    used = {name: value for name, value in values if name in names}
                    branches.append((used, scored[ticket]))
        return scored, branches

    def _ask(self) -> None:
        self.batch += 1
        self._asked: list[tuple[bytes, Ticket]] = []
        self.rows: dict[Ticket, dict[str, Any]] = {}
        for row, candidate in enumerate(self.search.ask()):
            key = self._key(candidate)
            ticket = Ticket(self.plan["round"], self.batch, row, zlib.crc32(key))
            self._asked.append((key, ticket))
            if key not in self._known:
                self.rows[ticket] = candidate

    def _key(self, candidate: dict[str, Any]) -> bytes:
        # Rounded, since a solver may move a starting point by a rounding error.
        return (self.search.space.encode(candidate).round(9) + 0.0).astype("<f8").tobytes()


class Replay:
    """What one sampler knows of one study. `read` takes in only what is new."""

    def __init__(
        self, solver: Solver, n_trials: int, seed: int, directions: Sequence[StudyDirection]
    ) -> None:
        self.union: Distributions = {}
        self._solver, self._n_trials, self._seed = solver, n_trials, seed
        self._directions = directions
        self._settings = f"{solver!r} {n_trials}"
        self._trials: Sequence[FrozenTrial] = []
        self._unfinished: list[int] = []
        self._plan: dict[str, Any] | None = None  # the latest
        self._round: Round | None = None
        self._results: dict[Ticket, Outcome] = {}
        self._holders: dict[Ticket, list[int]] = {}  # the running trials that have each row
        self._dead: int | None = None
        self._ticketless: list[int] = []
        self._finished: list[tuple[FrozenTrial, Evaluation]] = []
        self._fitness: dict[int, float] = {}
        self._best: int | None = None
        self._outsiders: set[int] = set()

    def follows(self, trials: Sequence[FrozenTrial]) -> bool:
        """Whether these are the trials that were read and later ones, not another study's."""
        last = self._trials[-1:]
        return [each.datetime_start for each in last] == [
            each.datetime_start for each in trials[len(self._trials) - 1 :][: len(last)]
        ]

    def read(self, trials: Sequence[FrozenTrial]) -> None:
        if not self._trials:
            self._dead = _interrupted(trials)
        numbers = [*self._unfinished, *range(len(self._trials), len(trials))]
        self._trials, self._unfinished, self._holders = trials, [], {}
        for trial in (trials[number] for number in numbers):
            mark = _mark_of(trial)
            plan, ticket = mark.get("plan"), Ticket(*mark["ticket"]) if "ticket" in mark else None
            if plan and (self._plan is None or plan["round"] > self._plan["round"]):
                self._plan = plan
            if trial.state.is_finished():
                self._finish(trial, ticket, ours=bool(mark))
                continue
            self._unfinished.append(trial.number)
            if ticket and trial.number != self._dead:
                self._holders.setdefault(ticket, []).append(trial.number)

    def hand_out(self, number: int) -> Handout:
        """Give a trial the next row that is free, or else a point ahead of the batch."""
        mark: dict[str, Any] = {"trial": number}
        current = self._replayed()
        if self.union and (current is None or current.search.done or self._outdated(current)):
            restart = current is not None and self._has_had_its_trials(current, number)
            mark["plan"] = self._plan = self._new_plan(number, restart)
            current = self._replayed()
        if current is None:
            return Handout(mark, {}, {})
        for ticket in current.open:
            if not self._is_held(ticket, number):
                return Handout(mark | {"ticket": list(ticket)}, current.union, current.rows[ticket])
        return self._ahead(current, mark)

    def may_clash(self, given: Handout) -> bool:
        """Whether another process could be taking the same row at this moment."""
        return "ticket" in given.mark and len(self._unfinished) > 1

    def without_clash(self, given: Handout) -> Handout:
        """The same, unless the trials read since show that another one took its row too."""
        mark = dict(given.mark)
        if self._round and self._is_held(Ticket(*mark.pop("ticket")), mark["trial"]):
            return self._ahead(self._round, mark)
        return given

    def _is_held(self, ticket: Ticket, asker: int) -> bool:
        patience = _PATIENCE + 2 * len(self._unfinished)
        return any(
            len(self._ticketless) - bisect(self._ticketless, holder) < patience
            for holder in self._holders.get(ticket, ())
            if holder != asker
        )

    def _ahead(self, current: Round, mark: dict[str, Any]) -> Handout:
        number = mark["trial"]
        current.lookahead.learn(self._finished)
        running = [self._trials[each] for each in self._unfinished]
        rng = np.random.default_rng([self._seed, number, 2])
        point = current.lookahead.propose(number % self._n_trials, self._n_trials, running, rng)
        return Handout(mark, current.union, current.search.space.decode(point)[0])

    def _finish(self, trial: FrozenTrial, ticket: Ticket | None, ours: bool) -> None:
        evaluation = evaluation_of(trial, self._directions)
        widen(self.union, trial)
        self._finished.append((trial, evaluation))
        if ticket:
            names = frozenset(() if trial.state == TrialState.FAIL else trial.params)
            self._results.setdefault(ticket, (evaluation, names))
        elif ours:
            insort(self._ticketless, trial.number)
        else:
            self._outsiders.add(trial.number)
        if evaluation.status == "complete":
            self._fitness[trial.number] = evaluation.fitness
            if self._best is None or evaluation.fitness < self._fitness[self._best]:
                self._best = trial.number

    def _replayed(self) -> Round | None:
        """The latest round, given every finished trial; None if another solver planned it."""
        if self._plan is None or self._plan["settings"] != self._settings:
            return None
        if self._round is None or self._round.plan["round"] != self._plan["round"]:
            self._round = Round(self._plan, self._solver, self._trials, self._directions)
        self._round.advance(self._results)
        return self._round

    def _outdated(self, current: Round) -> bool:
        """Whether the space has grown, or an enqueued or added trial has become the best."""
        news = self._best in self._outsiders and self._best not in current.plan["starts"]
        return news or current.union != self.union

    def _has_had_its_trials(self, current: Round, number: int) -> bool:
        """Repeats spend budget but no trial, so a round may also end before `n_trials`."""
        lap = number // self._n_trials > current.plan["round"] // self._n_trials
        return lap and not self._outdated(current)

    def _new_plan(self, number: int, restart: bool) -> dict[str, Any]:
        # A restart from the whole converged population would be no restart.
        count = 1 if restart else getattr(self._solver, "population", None) or 1
        ranked = sorted(self._fitness, key=lambda each: (self._fitness[each], each != self._best))
        starts = ranked[:count]
        return {
            "round": max(number, self._plan["round"] + 1 if self._plan else 0),
            "settings": self._settings,
            "seed": int(np.random.default_rng([self._seed, number]).integers(2**31)),
            "budget": self._n_trials - number % self._n_trials + len(starts),
            "starts": starts,
            "space": [
                [name, kind and distribution_to_json(kind)]
                for name, kind in sorted(self.union.items())
            ],
        }


def _mark_of(trial: FrozenTrial) -> dict[str, Any]:
    mark = trial.system_attrs.get(MARK, {})
    # A trial that is copied from another study, or retried, brings its old mark along.
    return mark if mark.get("trial") == trial.number else {}


def _interrupted(trials: Sequence[Any]) -> int | None:
    """The trial that a lone worker was stopped in: the only one begun since the last one ended."""
    ended = max((each.datetime_complete for each in trials if each.datetime_complete), default=None)
    begun = [
        each.number
        for each in trials
        if each.state == TrialState.RUNNING
        and "ticket" in _mark_of(each)
        and (ended is None or each.datetime_start >= ended)
    ]
    return begun[0] if len(begun) == 1 else None
