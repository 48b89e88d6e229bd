"""Any solver as an Optuna sampler."""

import threading
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial, TrialState

from metaopt.core import InputError, checked_count, make_solver
from metaopt.core.solver import small_population
from metaopt.integrations.optuna.replay import MARK, Handout, Replay
from metaopt.integrations.optuna.trials import by_position, external, same, value_at


class Sampler(optuna.samplers.BaseSampler):
    """Drives an Optuna study with a metaopt solver.

    The space is the union of the parameters seen, and the best trials so far seed the population.
    The sampler never waits: a trial that comes before its batch is scored gets a move of the solver
    from the best trials. A reloaded study carries on where it was. Trials that were enqueued, or
    run by another sampler, count among the best. A range that differs between trials is searched
    by the position within it.

    Parameters
    ----------
    solver : str or Solver
        Anything that `metaopt.minimize` takes. A study with several directions needs a
        multi-objective one.
    n_trials : int
        The trials that the solver plans for. It sets the default population; past it, the solver
        restarts from the best trial.
    seed : int, optional
    """

    def __init__(self, solver: Any = "hhfa", n_trials: int = 100, seed: int | None = None) -> None:
        self.n_trials = checked_count("n_trials", n_trials, 1)
        self.solver = make_solver(solver, population=small_population(self.n_trials))
        drawn = np.random.default_rng().integers(2**63)
        self._seed = checked_count("seed", drawn if seed is None else seed, 0)
        self._forget()

    def infer_relative_search_space(
        self, study: optuna.Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        # Values are left to sample_independent, which is given the objective's own choices.
        return {}

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        self._check_directions(study)
        # A trial that is partly enqueued, or retried, would not score the solver's point.
        preset = any(not kind.single() for kind in trial.distributions.values())
        if not preset and "fixed_params" not in trial.system_attrs:
            with self._lock:
                self._given[_identity(study, trial)] = self._hand_out(study, trial)
        return {
            name: self.sample_independent(study, trial, name, distribution)
            for name, distribution in search_space.items()
        }

    def sample_independent(
        self,
        study: optuna.Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        self._check_directions(study)
        _, union, candidate = self._given.get(_identity(study, trial)) or Handout({}, {}, {})
        if param_name in candidate and same(union[param_name], by_position(param_distribution)):
            return external(param_distribution, candidate[param_name])
        if param_name in candidate and union[param_name] is None:
            return value_at(param_distribution, candidate[param_name])
        # A stream for each value, so that neither threads nor a reload change it.
        stream = [self._seed, trial.number, zlib.crc32(param_name.encode(errors="replace")), 1]
        return value_at(param_distribution, np.random.default_rng(stream).random())

    def after_trial(
        self,
        study: optuna.Study,
        trial: FrozenTrial,
        state: TrialState,
        values: Sequence[float] | None,
    ) -> None:
        self._given.pop(_identity(study, trial), None)

    def _hand_out(self, study: optuna.Study, trial: FrozenTrial) -> Handout:
        replay = self._replay_of(study)
        given = replay.hand_out(trial.number)
        _store(study, trial, given)
        # A storage has no lock to offer. Of two that write and then read, one sees the other.
        if replay.may_clash(given):
            first, given = given, self._replay_of(study).without_clash(given)
            if given is not first:
                _store(study, trial, given)
        return given

    def _replay_of(self, study: optuna.Study) -> Replay:
        # Hyperband's view of a study overrides get_trials, to show only one bracket.
        trials = optuna.Study.get_trials(study, deepcopy=False)
        replay = self._replays.get(study.study_name)
        if replay is None or not replay.follows(trials):
            replay = Replay(self.solver, self.n_trials, self._seed, study.directions)
            self._replays[study.study_name] = replay
        replay.read(trials)
        return replay

    def _check_directions(self, study: optuna.Study) -> None:
        if len(study.directions) > 1 and not self.solver.multi_objective:
            raise InputError(
                f"The study has several directions, but {type(self.solver).__name__} has one "
                'objective. Use a multi-objective solver, such as "nsga2" or "hh-archive".'
            )

    def _forget(self) -> None:
        self._lock = threading.Lock()
        self._replays: dict[str, Replay] = {}
        self._given: dict[tuple[Any, ...], Handout] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("solver", "n_trials", "_seed")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._forget()


def _identity(study: optuna.Study, trial: FrozenTrial) -> tuple[Any, ...]:
    return study.study_name, trial.number, trial.datetime_start


def _store(study: optuna.Study, trial: FrozenTrial, given: Handout) -> None:
    # Optuna gives a sampler no public way to store anything with a trial; its own ones do this.
    study._storage.set_trial_system_attr(trial._trial_id, MARK, given.mark)
