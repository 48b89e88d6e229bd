"""The tuning problem: a detector's hyperparameters, alone or together with its columns."""

import math
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from metaopt.core import Evaluation, InputError, Problem, Space, Variable, parse_spec, unknown
from metaopt.detectors.catalogue import build_model, is_built_in, pinned
from metaopt.detectors.neural.base import Network, torch_part
from metaopt.detectors.neural.own import OwnNetwork
from metaopt.detectors.pipeline import InputPipeline, checked_features
from metaopt.detectors.svm import SVM
from metaopt.problems.constraints import Bits
from metaopt.problems.feature_selection import FeatureSelection
from metaopt.problems.metrics import resolve_metric
from metaopt.problems.rankings import filter_orders
from metaopt.problems.tuning.fitness import FITNESSES, check_fitness
from metaopt.problems.tuning.folds import Trial, TuningFold, epoch_ladder, sample_splits
from metaopt.problems.tuning.space import MASK, lacking_defaults, settings_of, tuned_variables
from metaopt.problems.tuning_spaces import OWN_NETWORK, useful_poolings

SEARCH_EPOCHS = 9
SVM_WHILE_SEARCHING = {"max_rows": 5000, "max_iter": 100_000, "min_rows": None}
_CONSTRAINTS = (
    *("required", "banned", "min_features", "max_features", "n_features"),
    *("groups", "costs", "starts"),
)

Candidate = Mapping[str, Any]


class Tuning(Problem):
    """Choose a detector's settings by its validation score.

    The fitness is `FeatureSelection`'s, and without `with_features` the size in it is 1. Networks
    train in stages, so that a search can stop the hopeless ones.

    Parameters
    ----------
    X, y : array or frame, and labels
        The training rows. The lowest label is the benign one.
    detector : str, scikit-learn classifier, or function
        Settings in a spec, as in `"cnn(filters=16)"`, are fixed and leave a built-in space.
        A function `build(width, classes, **settings)` returns a torch module.
    space : str, Space or dict of variables, optional
        The name of a built-in space, or variables named after the detector's settings. Optuna's
        distributions serve as variables.
    with_features : bool
        Search the columns too, as the variable "features".
    features : list of str, optional
        The columns that the detector uses. All of `X` still decides which rows are copies.
    metric, size_weight, cv, seed, preprocess, duplicates, row_groups, row_times
        As in `FeatureSelection`.
    max_rows : int or None
        A larger table is sampled by class.
    fitness : str, optional
        A paper's fitness in place of the usual one: "hhfa-cnn", "hh-svm" or "hhipso-svm".
    extractor : transformer, optional
        Turns the columns into components, as in `Detector`.
    while_searching : dict, optional
        Settings that hold during the search but not for the winner's refit. By default a network
        trains for 9 epochs, and an SVM on 5,000 rows for 100,000 iterations at most.
    **constraints
        required, banned, min_features, max_features, n_features, groups, costs and starts, as in
        `FeatureSelection`.

    Attributes
    ----------
    X, y, row_groups, row_times, folds
        The sampled rows with their class codes, groups and times; the folds as positions in them.
    lacking_defaults : dict
        The middle of the space, for the settings for which the user's network has no default.
    notes : tuple of str
        What a report should say, such as the rows used.
    """

    scores_here_too = True

    def __init__(
        self,
        X: Any,
        y: Any,
        detector: Any = "cnn",
        space: str | Space | Mapping[str, Variable] | None = None,
        *,
        with_features: bool = False,
        features: Sequence[str] | None = None,
        metric: str | Callable[..., float] = "balanced_accuracy",
        size_weight: float = 0.01,
        cv: Any = 0.2,
        max_rows: int | None = 20_000,
        seed: int | None = 0,
        preprocess: Sequence[str] = (),
        duplicates: str = "once",
        row_groups: Any = None,
        row_times: Any = None,
        fitness: str | None = None,
        extractor: Any = None,
        while_searching: Mapping[str, Any] | None = None,
        **constraints: Any,
    ) -> None:
        detector = pinned(detector)
        model = build_model(detector, while_searching)
        if fitness is not None:
            check_fitness(fitness, model)
        _check_options(max_rows, with_features, extractor, constraints)
        if with_features and features:
            raise InputError("features fixes the columns, so it cannot go with with_features.")
        self.detector, self.with_features, self.fitness = detector, with_features, fitness
        self.extractor, self.duplicates = extractor, duplicates
        name, self._fixed = parse_spec(detector) if isinstance(detector, str) else ("", {})
        is_own_estimator = not is_built_in(detector) and not isinstance(model, OwnNetwork)
        if not is_built_in(detector):
            name = type(model).__name__ if is_own_estimator else OWN_NETWORK
        settings, own_space = tuned_variables(space, model, name, self._fixed)
        if not settings and not with_features:
            raise InputError(
                f"{name} has no built-in space, or all of its settings are fixed. Give a space, as "
                'in {"max_depth": Integer(2, 20)}, or search the features too.'
            )
        self._tidy_settings = None if own_space is None else own_space.tidy
        self._shapes_cnn = name == "cnn" and own_space is None
        self.lacking_defaults = lacking_defaults(model, settings, self._fixed)

        selection = FeatureSelection(
            *(X, y, model, metric, size_weight, cv, seed),
            preprocess=preprocess,
            duplicates=duplicates,
            row_groups=row_groups,
            row_times=row_times,
            **constraints,
        )
        self.seed, self.preprocess = selection.seed, preprocess
        self.metric, self.size_weight = metric, size_weight
        self.feature_names = checked_features(features or None, selection.feature_names)
        self.classes = selection.classes
        request = selection.request
        self._metric = None if request.scorer else resolve_metric(metric)
        self._bits = Bits(self.feature_names, constraints.get("groups"), constraints.get("costs"))
        scored = selection.inner_folds.scored
        rows, self.folds, counted = sample_splits(scored, selection.y, max_rows, self.seed)
        self.X, self.y = selection.model_input.iloc[rows].reset_index(drop=True), selection.y[rows]
        self.row_groups, self.row_times = (
            None if each is None else np.asarray(each)[rows] for each in (row_groups, row_times)
        )
        used = self.X[self.feature_names]
        self._folds = [
            TuningFold.prepare(
                used, self.y, split, InputPipeline(preprocess, extractor, self.seed), request
            )
            for split in self.folds
        ]

        self._is_network, self._is_svm = isinstance(model, Network), isinstance(model, SVM)
        shortcuts = {} if is_own_estimator else self._shortcuts(settings)
        self.while_searching = shortcuts | dict(while_searching or {})
        self._ladder = epoch_ladder(self._model({}).epochs) if self._is_network else [1]
        if self._is_network:
            rescales = (False, True) if "rescale" in settings else (model.rescale,)
            self._inputs = {
                rescale: [fold.rescaled(model.sequential, rescale) for fold in self._folds]
                for rescale in rescales
            }
            self._folds, self.side_by_side = self._inputs[model.rescale], model.trains_on_cuda()
        self.stages = len(self._ladder)
        # The user's estimator may hold the GIL, or draw from a global generator.
        self.processes = (self._is_network or is_own_estimator) and not self.side_by_side

        mask = {MASK: selection.space.variables["x"]} if with_features else {}
        self.space = Space(settings | mask, self._tidy)
        self.starts = [{MASK: start} for start in selection.starts]
        objectives = ("error", *["support"] * self._is_svm, *["size"] * with_features)
        self.objectives = objectives if len(objectives) > 1 else ("fitness",)
        self.notes = self._notes(counted)
        options = max_rows, fitness, extractor, self.while_searching, *(features or ())
        self._identity = f"{super().identity()} {selection.identity()} {options}"

    def params(self, candidate: Candidate) -> dict[str, Any]:
        """The settings of a candidate, for `Detector(detector, params)`."""
        return self._fixed | settings_of(candidate)

    def columns(self, candidate: Candidate) -> list[str]:
        """The names of the columns that a candidate uses."""
        chosen = self._chosen(candidate)
        return [name for j, name in enumerate(self.feature_names) if chosen is None or chosen[j]]

    def score_of(self, fitness: float, candidate: Candidate) -> float:
        """The metric behind a candidate's fitness. Under a paper's fitness, it is trained again."""
        if self.fitness is None and self.size_weight < 1:
            error = (fitness - self.size_weight * self._size(candidate)) / (1 - self.size_weight)
            return 1 - error
        trials, _ = self._trials(candidate, self.stages - 1, None)
        return self._score(trials)

    def untuned(self) -> Evaluation:
        """The detector's defaults on all columns that are not banned, under the same fitness."""
        return self._attempt(self.default_candidate())

    def default_candidate(self) -> Candidate:
        """The candidate that `untuned` scores."""
        mask: Any = self.space.variables.get(MASK)
        columns = {MASK: ~np.isin(np.arange(mask.size), mask.banned)} if mask else {}
        return self.lacking_defaults | columns

    def describe_candidate(self, candidate: Any) -> dict[str, Any]:
        return {"features": self.columns(candidate), "params": self.params(candidate)}

    def inner_score_of(self, candidate: Any, fitness: float) -> float:
        return float(self.score_of(fitness, candidate))

    def stage_ends(self) -> Sequence[int]:
        return self._ladder

    def rankings(self) -> list[np.ndarray]:
        if not self.with_features:
            return []
        return filter_orders(self.X, self.y, self._bits.of_column, self.seed)

    def identity(self) -> str:
        return self._identity

    def advance(self, candidate: Any, stage: int, state: Any) -> tuple[Evaluation, Any]:
        with _as_failure():
            trials, checkpoints = self._trials(candidate, stage, state)
        return self._evaluation(trials, self._size(candidate)), checkpoints

    def attempt_stages(self, calls: Sequence[tuple[Any, int, Any]]) -> list[tuple[Evaluation, Any]]:
        if not self._is_network:
            return super().attempt_stages(calls)

        def steps(candidate: Any, stage: int, state: Any) -> Generator[None, None, Any]:
            with _as_failure():
                trials, checkpoints = yield from self._training(candidate, stage, state)
            return Evaluation.of(self._evaluation(trials, self._size(candidate))), checkpoints

        jobs = [partial(steps, *call) for call in calls]
        return [
            (Evaluation.failure(each), None) if isinstance(each, Exception) else each
            for each in torch_part("devices").side_by_side(self._model({}), jobs)
        ]

    def _trials(self, candidate: Candidate, stage: int, state: Any) -> tuple[list[Trial], Any]:
        if self._is_network:
            network, devices = self._model(candidate), torch_part("devices")
            with devices.using(network, devices.find_device(network.device)):
                return devices.finish(self._training(candidate, stage, state))
        folds = [fold.narrowed(self._chosen(candidate)) for fold in self._folds]
        return [fold.trial(self._model(candidate, fold.categorical)) for fold in folds], None

    def _training(
        self, candidate: Candidate, stage: int, checkpoints: list[Any] | None
    ) -> Generator[None, None, tuple[list[Trial], Any]]:
        """A network's steps through one stage on each fold: its trials, and the next state."""
        network, chosen = self._model(candidate), self._chosen(candidate)
        until = math.ceil(network.epochs * self._ladder[stage] / self._ladder[-1])
        trials, advanced = [], []
        for number, fold in enumerate(self._inputs[network.rescale]):
            before = checkpoints[number] if checkpoints else None
            trial, after = yield from fold.narrowed(chosen).train(network, until, before)
            trials.append(trial)
            advanced.append(after)
        return trials, advanced if stage < self.stages - 1 else None

    def _model(self, candidate: Candidate, categorical: np.ndarray | None = None) -> Any:
        settings = self.params(candidate) | self.while_searching
        return build_model(self.detector, settings, categorical=categorical, random_state=self.seed)

    def _score(self, trials: Sequence[Trial]) -> float:
        counts, scores, _ = map(np.array, zip(*trials, strict=True))
        return float((self._metric(counts) if self._metric else scores).mean())

    def _evaluation(self, trials: Sequence[Trial], size: float) -> Evaluation:
        counts, _, complexity = map(np.array, zip(*trials, strict=True))
        error = 1 - self._score(trials)
        fitness = (1 - self.size_weight) * error + self.size_weight * size
        if self.fitness is not None:
            fitness = float(FITNESSES[self.fitness].formula(counts, complexity).mean())
        parts = {
            "error": fitness if self.fitness == "hh-svm" else error,
            "support": float(complexity.mean()),
            "size": size,
        }
        return Evaluation(fitness, tuple(parts[name] for name in self.objectives if name in parts))

    def _chosen(self, candidate: Candidate) -> np.ndarray | None:
        """A bool for each source column, or None for all of them."""
        if MASK not in candidate:
            return None
        return np.asarray(candidate[MASK], bool)[self._bits.of_column]

    def _size(self, candidate: Candidate) -> float:
        return float(self._bits.share(candidate[MASK])) if MASK in candidate else 1.0

    def _tidy(self, candidate: dict[str, Any]) -> Mapping[str, Any]:
        mask = {MASK: candidate.pop(MASK)} if MASK in candidate else {}
        if self._tidy_settings:
            return {**self._tidy_settings(candidate), **mask}
        if self._shapes_cnn and "pool_layers" in candidate:
            chosen = self._chosen(mask)
            width = max(
                len(fold.sources) if chosen is None else int(chosen[fold.sources].sum())
                for fold in self._folds
            )
            candidate["pool_layers"] = useful_poolings(self._fixed | candidate, width)
        return candidate | mask

    def _shortcuts(self, variables: Mapping[str, Variable]) -> dict[str, Any]:
        """What makes a candidate cheaper than the final fit, where the user has not chosen."""
        shortcuts: dict[str, Any] = {"epochs": SEARCH_EPOCHS} if self._is_network else {}
        shortcuts |= SVM_WHILE_SEARCHING if self._is_svm else {}
        return {
            key: value for key, value in shortcuts.items() if key not in {*self._fixed, *variables}
        }

    def _notes(self, counted: int) -> tuple[str, ...]:
        rows = f"a stratified sample of {len(self.y):,} of" if len(self.y) < counted else "all"
        fitted, validated = map(len, self.folds[0])
        how = f"{fitted:,} to fit on and {validated:,} to validate on"
        if len(self.folds) > 1:
            how = f"in {len(self.folds)} folds"
        notes = [f"Tuned on {rows} {counted:,} training rows, {how}."]
        if self.stages > 1:
            notes.append(
                f"Networks trained for up to {self._ladder[-1]} epochs in the search; the best "
                f"third went on after epoch {' and '.join(map(str, self._ladder[:-1]))}."
            )
        if self.lacking_defaults:
            values = ", ".join(f"{name}={value}" for name, value in self.lacking_defaults.items())
            notes.append(f"The untuned network takes the middle of the space: {values}.")
        if self._is_svm and (cap := self._model({}).max_rows) and cap < len(self._folds[0].y):
            notes.append(f"Each SVM of the search was fitted on {cap:,} of those rows.")
        return tuple(notes)


@contextmanager
def _as_failure() -> Iterator[None]:
    """A value that the detector refuses ends its candidate, not the search."""
    try:
        yield
    except InputError as error:
        raise ValueError(str(error)) from None


def _check_options(
    max_rows: Any, with_features: bool, extractor: Any, constraints: Mapping[str, Any]
) -> None:
    if max_rows is not None and not (isinstance(max_rows, Integral) and int(max_rows) >= 1):
        raise InputError(f"max_rows must be a whole number from 1, or None, not {max_rows!r}.")
    if with_features and extractor is not None:
        raise InputError("An extractor mixes every column, so it cannot go with --with-features.")
    for name, value in constraints.items():
        if name not in _CONSTRAINTS:
            raise unknown("option", name, _CONSTRAINTS)
        if not with_features and value is not None and (isinstance(value, Integral) or len(value)):
            raise InputError(f"{name} applies to a search of the features. Add --with-features.")
