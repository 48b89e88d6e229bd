"""The wrapper problem: which columns give a model its best validation score."""

import copy
import hashlib
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, Self

import numpy as np
import pandas as pd

import metaopt.data
from metaopt.core import Evaluation, InputError, Problem, Space, Workers, unknown
from metaopt.core.identity import fingerprint, plain
from metaopt.data.frames import named_frame, typed_frame
from metaopt.data.schema.labels import sounds_benign
from metaopt.data.splitting.folds import inner_folds
from metaopt.data.splitting.repeats import row_hashes
from metaopt.data.targets import label_codes, require_classes
from metaopt.problems.constraints import Bits, Costs, Groups
from metaopt.problems.metrics import false_alarms, missed, resolve_metric
from metaopt.problems.models.building import Models, compiled_model, make_request
from metaopt.problems.models.cross_validation import CrossValidation, Scored
from metaopt.problems.rankings import filter_orders

_RATES = {"missed": missed, "false_alarms": false_alarms}
OBJECTIVES = ("error", *_RATES, "size")
_NUMBERS = (int, float, np.integer, np.floating)


class FeatureSelection(Problem):
    """Choose columns by the cross-validated score of a model that sees only those.

    The fitness is `(1 - size_weight) * (1 - score) + size_weight * size`, where the score is the
    mean over the folds and the size is the chosen share of the columns, or of their cost.
    The empty mask has fitness 1, or `inf` under a scorer. A search repairs its masks to meet the
    constraints, but `evaluate` scores them as they are given.

    Parameters
    ----------
    X, y : array or frame, and labels
        The training rows. The benign label is the lowest, or the one word such as "normal".
    model : str or scikit-learn classifier
        "tree", "forest", "knn", "naive-bayes" and "linear" are compiled. Any other detector's
        name works too. A pipeline may pick columns by name or type.
    metric : str, scorer or callable
        A name of `METRICS`, a scoring name or scorer of scikit-learn's, or a function of one
        fold's confusion matrix (rows are the true classes). Higher is better.
    size_weight : float
    cv : int, float, splitter, or list of (train, validation) row positions
        A number of stratified folds, or the validation share of a single split.
    seed : int
        Fixes the folds, and the model where it draws.
    required, banned : names or positions
    min_features, max_features, n_features : int, optional
        The least, greatest or exact number of bits that are on.
    groups : dict of name to columns, or list of lists of columns, optional
        Columns that share one bit.
    costs : dict of name to number, or a number for each column, optional
        Replaces the count in the size. A column without one costs 1.
    starts : list of masks or of lists of names
        Every search scores these first, repaired if they break a constraint.
    preprocess : sequence of str
        Steps of `metaopt.data.STEPS`, fitted on each fold's training rows.
    duplicates : "once" or "keep"
        The rule for repeated rows in the folds that are made here.
    row_groups : array, optional
        A value for each row, such as its host. No value is on both sides of a fold.
    row_times : array, optional
        A time for each row. Each fold then validates on a period after its training rows.
    objectives : sequence of str
        What a multi-objective solver minimises: two or more of "error", "missed",
        "false_alarms" and "size".
    fit_params : dict, optional
        For the model's `fit`, such as `sample_weight`. As in `cross_val_score`, a value for each
        row is cut to each fold's training rows, and the metric is not weighted.
    memory : int
        The most bytes of work that one search remembers.

    Attributes
    ----------
    folds : list of (train, validation) row positions
        Each fold is also scored on its share of the frequent rows, which always train.
    notes : tuple of str
        Says so if a compiled model's scikit-learn equivalent has to stand in for it.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        model: Any = "tree",
        metric: str | Callable[..., float] = "balanced_accuracy",
        size_weight: float = 0.01,
        cv: Any = 3,
        seed: int | None = 0,
        *,
        required: Any = (),
        banned: Any = (),
        min_features: int | None = None,
        max_features: int | None = None,
        n_features: int | None = None,
        groups: Groups | None = None,
        costs: Costs | None = None,
        starts: Iterable[Any] = (),
        preprocess: Sequence[str] = (),
        duplicates: str = "once",
        row_groups: Any = None,
        row_times: Any = None,
        objectives: Sequence[str] = ("error", "size"),
        fit_params: Mapping[str, Any] | None = None,
        memory: int = 256 * 2**20,
    ) -> None:
        table = named_frame(X)
        self.X = typed_frame(table)
        self.y, self.classes = _benign_first(*label_codes(y, len(self.X)))
        require_classes(self.y, self.classes, "The data")
        if not (isinstance(size_weight, _NUMBERS) and 0 <= size_weight <= 1):
            raise InputError(f"size_weight must be from 0 to 1, not {size_weight!r}.")
        if not (isinstance(memory, _NUMBERS) and memory >= 0):
            raise InputError(f"memory must be a number of bytes from 0, not {memory!r}.")
        self.metric, self.size_weight = metric, float(size_weight)
        self.objectives = _checked_objectives(objectives)
        self.preprocess = (preprocess,) if isinstance(preprocess, str) else tuple(preprocess)
        if self.preprocess:
            metaopt.data.Preparation(self.preprocess, 0)  # refuses a wrong step before the search

        self.feature_names: list[str] = self.X.columns.tolist()
        if not self.feature_names:
            raise InputError("X has no columns to choose from.")
        self._set_model(model, fit_params or {}, table)
        self._metric = None if self.request.scorer else resolve_metric(metric)
        if self.request.needs_refits and compiled_model(model):
            self.notes = (_tell_of_twin(model, *self.request.fit_params or ["this metric"]),)
        self._bits = Bits(self.feature_names, groups, costs)
        self.bit_names, self.bit_of_column = self._bits.names, self._bits.of_column
        self.space = Space(
            self._bits.variable(required, banned, min_features, max_features, n_features)
        )
        self.starts = [self._bits.mask(start) for start in starts]

        self._cv = cv
        self._fold_rules = {"duplicates": duplicates, "groups": row_groups, "times": row_times}
        self._memory = int(memory)
        self._make_folds(seed)

    def assess(self, candidates: Any, workers: Workers) -> list[Evaluation]:
        masks = self._checked(candidates)
        scored = self._validation.score(self._of_columns(masks), workers)
        means = (np.add.reduce(self._parts(masks, scored), axis=2) / len(self.folds)).tolist()
        hints: Any = [None] * len(masks)
        if scored.worth is not None:
            hints = np.zeros(masks.shape)
            np.add.at(hints.T, self.bit_of_column, scored.worth.T)
        evaluations = [
            Evaluation(parts[0], parts[1:], "complete", (), hint)
            for parts, hint in zip(zip(*means, strict=True), hints, strict=True)
        ]
        for place, error in scored.errors.items():
            evaluations[place] = Evaluation.failure(error)
        return evaluations

    def assess_one(self, candidate: Any) -> Evaluation:
        return self.assess([candidate], Workers())[0]

    def confusions(self, masks: Any, workers: Workers | None = None) -> np.ndarray:
        """Validation counts `(masks, folds, true class, predicted class)`."""
        return self._scored(masks, workers).confusions

    def fold_fitness(self, masks: Any, workers: Workers | None = None) -> np.ndarray:
        """The fitness on each fold apart, `(masks, folds)`."""
        return self._parts(self._checked(masks), self._scored(masks, workers))[0]

    def score(self, mask: Any) -> float:
        """One mask's metric, as the mean over the folds."""
        return float(self._scores(self._scored(mask, None)).mean())

    def columns(self, mask: Any) -> list[str]:
        """The names of the columns that a mask chooses."""
        chosen = self._checked(mask)[0, self.bit_of_column]
        return [self.feature_names[j] for j in np.flatnonzero(chosen)]

    def describe_candidate(self, candidate: Any) -> dict[str, Any]:
        return {"features": self.columns(candidate), "params": None}

    def inner_score_of(self, candidate: Any, fitness: float) -> float:
        return self.score(candidate)

    def on_components(self, X: Any, y: Any, cv: Any, **constraints: Any) -> "FeatureSelection":
        """The same fitness over other columns, such as an extractor's."""
        scoring = self.model, self.metric, self.size_weight
        return FeatureSelection(X, y, *scoring, cv, self.seed, **constraints)

    def share(self, masks: Any) -> np.ndarray:
        """Each mask's size in the fitness: its share of the columns, or of their cost."""
        return self._bits.share(self._checked(masks))

    def rankings(self) -> list[np.ndarray]:
        return filter_orders(self.X, self.y, self.bit_of_column, self.seed)

    def fresh(self) -> Self:
        """A copy that shares the prepared rows, and remembers no other search's work."""
        self._validation.models.get(Workers())  # now, so that no search is timed with it
        other = copy.copy(self)
        other._validation = CrossValidation(self._validation.models)
        return other

    def refolded(self, seed: int, model: Any = None) -> Self:
        """The same problem on folds drawn with another seed, and perhaps with another model.

        Folds that were given stay as they are, since they may keep hosts or periods apart.
        """
        other = copy.copy(self)
        if model is not None:
            other._set_model(model, self.request.fit_params, self.model_input)
        other._make_folds(seed)
        return other

    def identity(self) -> str:
        digest = hashlib.sha256(repr((self.feature_names, self.bit_names)).encode())
        arrays = [row_hashes(self.X), self.y, self.bit_of_column, self._bits.costs, *self.starts]
        for array in [*arrays, *(side for fold in self.folds for side in fold)]:
            digest.update(np.ascontiguousarray(array).data)
        settings = (
            plain(self.model),
            plain(self.metric),
            self.size_weight,
            self.preprocess,
            self.objectives,
            self.seed,
            *(fingerprint((n, np.asarray(v))) for n, v in self.request.fit_params.items()),
        )
        return f"{super().identity()} {settings} {digest.hexdigest()[:16]}"

    def _set_model(self, model: Any, fit_params: Mapping[str, Any], table: pd.DataFrame) -> None:
        self.model = model
        self.request = make_request(model, self.metric, fit_params, table, self.y, self.classes)
        self.model_input = table if self.request.frames else self.X

    def _make_folds(self, seed: int | None) -> None:
        self.seed = int(np.random.default_rng().integers(2**31)) if seed is None else seed
        is_given = not isinstance(self._cv, _NUMBERS)
        self.inner_folds = inner_folds(
            self.X,
            self.y if is_given else pd.Categorical.from_codes(self.y, self.classes),
            self._cv,
            seed=self.seed,
            **self._fold_rules,
        )
        self.folds = self.inner_folds.pairs
        if is_given:
            self._cv = self.inner_folds  # a generator of folds can be read only once
        self._validation = CrossValidation(
            Models(
                self.model_input,
                self.y,
                self.inner_folds.scored,
                self.request,
                self.model,
                self.preprocess,
                self.seed,
                self._memory,
            )
        )

    def _checked(self, masks: Any) -> np.ndarray:
        masks, bits = np.asarray(masks), self.space.dim
        if masks.shape == (0,):
            masks = masks.reshape(0, bits)
        if masks.ndim not in (1, 2) or masks.shape[-1] != bits:
            raise InputError(f"Masks must have the shape (n, {bits}), not {masks.shape}.")
        if masks.dtype != bool and not np.isin(masks, (0, 1)).all():
            raise InputError(
                "Masks hold True and False. problem.space.decode makes them of points."
            )
        return masks.astype(bool, copy=False).reshape(-1, bits)

    def _of_columns(self, masks: np.ndarray) -> np.ndarray:
        grouped = len(self.bit_names) < len(self.feature_names)
        return masks.take(self.bit_of_column, axis=1) if grouped else masks

    def _scored(self, masks: Any, workers: Workers | None) -> Scored:
        columns = self._of_columns(self._checked(masks))
        scored = self._validation.score(columns, workers or Workers())
        if scored.errors:
            raise scored.errors[min(scored.errors)]
        return scored

    def _scores(self, scored: Scored, masks: Any = slice(None)) -> np.ndarray:
        """The metric of some masks of a batch, on each fold."""
        return self._metric(scored.confusions[masks]) if self._metric else scored.scores[masks]

    def _parts(self, masks: np.ndarray, scored: Scored) -> np.ndarray:
        """The fitness and then each objective, `(part, mask, fold)`.

        An empty mask is as bad as can be in all of them.
        """
        filled, shape = scored.filled, scored.scores.shape
        error, size = np.empty(shape), np.empty(shape)
        if not isinstance(filled, slice):
            # A scorer's values may have no lower bound.
            error[:], size[:] = np.inf if self.request.scorer else 1, 1
        error[filled] = 1 - self._scores(scored, filled)
        size[filled] = self._bits.share(masks[filled])[:, np.newaxis]
        parts = {"error": error, "size": size}
        for name in self.objectives:
            if name not in parts:
                parts[name] = np.ones(shape)
                parts[name][filled] = _RATES[name](scored.confusions[filled])
        fitness = (1 - self.size_weight) * error + self.size_weight * size
        return np.array([fitness, *map(parts.get, self.objectives)])


@cache
def _tell_of_twin(model: str, *needs: str) -> str:
    """The note that a twin stands in, which a process logs only once."""
    note = (
        f"The compiled {model} cannot work with {' and '.join(needs)}, so its scikit-learn twin is "
        "fitted for each subset, which is slower."
    )
    logging.getLogger("metaopt").warning(note)
    return note


def _benign_first(codes: np.ndarray, classes: list[Any]) -> tuple[np.ndarray, list[Any]]:
    """Recode text labels, among which "attack" would otherwise sort before "normal"."""
    order = np.argsort(
        [not (isinstance(c, str) and sounds_benign(c)) for c in classes], stable=True
    )
    return np.argsort(order)[codes], [classes[at] for at in order]


def _checked_objectives(objectives: Sequence[str]) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(name.replace("-", "_") for name in objectives))
    if isinstance(objectives, str) or len(names) < 2:
        raise InputError(f"Name two or more objectives, of {', '.join(OBJECTIVES)}.")
    for name in names:
        if name not in OBJECTIVES:
            raise unknown("objective", name, OBJECTIVES)
    return names
