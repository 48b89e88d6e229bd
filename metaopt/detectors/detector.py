"""A whole detector: the chosen columns, their preparation, a model and its alarm threshold."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from metaopt.core.errors import InputError
from metaopt.core.parallel.workers import Workers, count_jobs
from metaopt.data.cells import tolerating_overflow
from metaopt.data.frames import as_frame, is_table, named_frame, to_pandas
from metaopt.data.splitting.folds import InnerFolds, inner_folds
from metaopt.data.targets import class_labels
from metaopt.detectors.base import MatrixClassifier, both_classes, require_two_classes
from metaopt.detectors.catalogue import build_model, is_built_in
from metaopt.detectors.early_stopping import fit_model
from metaopt.detectors.fitting import (
    checked_fit_params,
    keep_columns,
    params_of_rows,
    reads_frames,
    recode_class_weights,
    refuse_added_rows,
)
from metaopt.detectors.pipeline import InputPipeline, checked_features
from metaopt.detectors.threshold import DEFAULT_THRESHOLD, threshold_for, threshold_for_metric

# The share of the training rows on which the threshold for `max_fpr` is set.
HELD_OUT = 0.2
# A metric's threshold is set on the scores of further folds until each class has this many.
_ENOUGH_SCORES = 500

# Gives a copy of the detector fitted on each set of training rows, where None stands for all.
FitOn = Callable[[Sequence[np.ndarray | None]], Iterable["Detector"]]


class Detector(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier over tables, which may hold categories and missing values.

    Parameters
    ----------
    detector : str or estimator
        A name in `DETECTORS`, a spec such as `"svm(C=10)"`, or any scikit-learn classifier. A
        pipeline that picks columns by name or type gets a frame, and any other a float32 matrix.
        A function `build(width, classes, **params)` that returns a torch module gives a network.
        A pipeline also gets a frame if it starts with an imputer on a table without categories, or
        with a step of your own that fails on a matrix.
    params : dict, optional
        Settings of the model.
    features : sequence of str, optional
        The columns to use; all by default. Later tables need only these.
    preprocess : sequence of str
        Steps of `metaopt.data.Preparation`, fitted on the chosen columns.
    extractor : transformer, optional
        Turns the prepared columns into the components that the model sees.
    max_fpr : float, optional
        The wanted false-alarm rate. A fifth of the rows is then kept from the model, to set the
        threshold on, which takes about `1 / max_fpr` benign ones. They must have the label 0.
    seed : int
    jobs : int
        Threads for the models that can use them without changing their result.

    Attributes
    ----------
    features_ : list of str
    feature_names_in_ : str array
        All columns of the training table, if it had names.
    model_ : the fitted classifier
    threshold_ : float
        A row is an alarm when its attack score, one less the probability of the first class, is
        above this. With several attack classes and no `max_fpr`, the likeliest class wins instead.
    notes_ : tuple of str
        What a report should say about the fit, such as a cap on the rows.
    """

    # With scikit-learn's metadata routing, this gives `set_fit_request(sample_weight=True)`.
    __metadata_request__fit: ClassVar = {"sample_weight": None}

    def __init__(
        self,
        detector: Any = "lightgbm",
        params: Mapping[str, Any] | None = None,
        *,
        features: Sequence[str] | None = None,
        preprocess: Sequence[str] = (),
        extractor: Any = None,
        max_fpr: float | None = None,
        seed: int = 0,
        jobs: int = 1,
    ) -> None:
        self.detector = detector
        self.params = params
        self.features = features
        self.preprocess = preprocess
        self.extractor = extractor
        self.max_fpr = max_fpr
        self.seed = seed
        self.jobs = jobs

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        folds: InnerFolds | None = None,
        metric: Callable[[np.ndarray], np.ndarray] | None = None,
        workers: Workers | None = None,
        **params: Any,
    ) -> Self:
        """Fit the model and set its threshold. `params`, such as `sample_weight`, go to the model.

        A study passes the `folds` to set the threshold on: one for `max_fpr`, or several for the
        best `metric` of two classes, a function of a stack of confusion matrices. A network's
        fits on those go side by side on its `workers`.
        """
        class_labels(y)
        table, y = named_frame(X), column_or_1d(y, warn=True)
        self._learn_columns(to_pandas(X), table.columns)
        frame = table[self.features_]
        if len(y) != len(frame):
            raise InputError(f"X has {len(frame):,} rows, but y has {len(y):,} labels.")
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        require_two_classes(self.classes_)
        model = build_model(self.detector, self.params)
        params = checked_fit_params(model, params, codes)
        encode = not reads_frames(model, table, codes)
        frame = as_frame(frame) if encode else frame

        def fitted_on(rows: np.ndarray | None) -> "Detector":
            at, fitted = slice(None) if rows is None else rows, copy.copy(self)
            own = params if rows is None else params_of_rows(params, codes, rows)
            fitted.pipeline_ = InputPipeline(self.preprocess, self.extractor, self.seed)
            # The copy of the rows is freed before the model is fitted.
            matrix, resampled = fitted.pipeline_.fit_resample(frame.iloc[at], codes[at], encode)
            refuse_added_rows(own, len(codes[at]), len(resampled))
            fitted._fit_model(matrix, resampled, own, table.columns)
            return fitted

        # A network's fits get a thread each. Other models use the cores within one fit.
        each: Any = workers.map if workers and getattr(model, "fits_side_by_side", False) else map
        fit_on = partial(each, fitted_on)
        self.threshold_ = DEFAULT_THRESHOLD
        if self.max_fpr is not None:
            self._fit_for_rate(fit_on, frame, codes, self.max_fpr, folds)
        elif folds and metric and len(self.classes_) == 2:
            self._fit_for_metric(fit_on, frame, codes, metric, folds)
        else:
            self.__dict__.update(vars(fitted_on(None)))
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """A column for each of `classes_`."""
        frame = self._find_columns(X)
        return self._proba(self.pipeline_.transform(frame))

    def predict(self, X: Any) -> np.ndarray:
        return self.predict_with_proba(X)[0]

    def predict_with_proba(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """`predict` and `predict_proba` for the price of one."""
        frame = self._find_columns(X)
        matrix = self.pipeline_.transform(frame)
        proba = self._proba(matrix)
        is_ours = is_built_in(self.detector) or isinstance(self.model_, MatrixClassifier)
        if self.max_fpr is not None or self.threshold_ != DEFAULT_THRESHOLD:
            codes = np.where(1 - proba[:, 0] > self.threshold_, 1 + proba[:, 1:].argmax(axis=1), 0)
        elif is_ours or not len(matrix):
            codes = proba.argmax(axis=1)
        else:
            # The user's estimator may have a decision rule of its own.
            codes = self.fitted_codes_[np.asarray(self.model_.predict(matrix), int)]
        return self.classes_[codes], proba

    @property
    def depends_on_seed(self) -> bool:
        """Whether a fit with another seed could differ from this one."""
        check_is_fitted(self, "model_")
        if self.max_fpr is not None or self.preprocess or self.extractor is not None:
            return True
        if hasattr(self.model_, "draws"):
            return self.model_.draws
        return any(name.endswith("random_state") for name in self.model_.get_params())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        tags.input_tags.sparse = True
        return tags

    def _learn_columns(self, X: Any, columns: pd.Index) -> None:
        names = columns.tolist()
        self.features_ = checked_features(self.features, names)
        self.positions_ = columns.get_indexer(self.features_)
        self.n_features_in_, self.named_ = len(names), is_table(X)
        self.__dict__.pop("feature_names_in_", None)
        if self.named_ and all(isinstance(name, str) for name in X.columns):
            self.feature_names_in_ = np.array(names, object)

    def _find_columns(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self, "model_")
        X = to_pandas(X)
        if self.named_ and isinstance(X, pd.DataFrame):
            given = {str(name): name for name in X.columns.tolist()}
            if missing := [name for name in self.features_ if name not in given]:
                raise InputError(
                    f"The table lacks {', '.join(map(repr, missing))}, which the detector needs."
                )
            return named_frame(X[[given[name] for name in self.features_]])
        frame = named_frame(X)
        if frame.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {frame.shape[1]} features, but Detector is expecting "
                f"{self.n_features_in_} features as input."
            )
        return frame.iloc[:, self.positions_].set_axis(self.features_, axis=1)

    def _fit_model(
        self, matrix: Any, codes: np.ndarray, params: Mapping[str, Any], names: Sequence[str]
    ) -> None:
        model = build_model(
            self.detector,
            self.params,
            categorical=self.pipeline_.categorical_,
            random_state=self.seed,
            n_jobs=count_jobs(self.jobs),
        )
        self.fitted_codes_, codes = np.unique(codes, return_inverse=True)
        labels = self.classes_[self.fitted_codes_].tolist()
        recode_class_weights(model, self.classes_.tolist(), {c: i for i, c in enumerate(labels)})
        keep_columns(model, names, self.features_)
        with tolerating_overflow():
            self.model_ = fit_model(model, matrix, codes, params)
        if isinstance(model, RandomForestClassifier | ExtraTreesClassifier):
            # Threads would add up the trees' scores in whichever order they finish.
            model.n_jobs = 1
        self.notes_ = (*self.pipeline_.notes_, *getattr(model, "notes_", ()))

    def _fit_for_metric(
        self,
        fit_on: FitOn,
        frame: pd.DataFrame,
        codes: np.ndarray,
        metric: Callable[[np.ndarray], np.ndarray],
        folds: InnerFolds,
    ) -> None:
        used, held = [], np.empty(0, np.intp)
        # Backwards, since of folds by time the last is the most like the final fit.
        for train, valid in reversed(folds.scored):
            used.append((train, valid))
            held = np.r_[held, valid]
            if np.bincount(codes[held], ~folds.frequent[held], 2).min() >= _ENOUGH_SCORES:
                break
        fits = iter(fit_on([None, *(train for train, _ in used)]))
        self.__dict__.update(vars(next(fits)))
        scores = np.hstack([next(fits)._attack_scores(frame.iloc[valid]) for _, valid in used])
        self.threshold_ = threshold_for_metric(scores, codes[held] > 0, metric)
        if self.threshold_ != DEFAULT_THRESHOLD:
            self.notes_ += (
                f"The alarm threshold is {self.threshold_:.4g}, where the metric was highest on "
                f"the out-of-fold scores of {len(held):,} training rows.",
            )

    def _fit_for_rate(
        self,
        fit_on: FitOn,
        frame: pd.DataFrame,
        codes: np.ndarray,
        rate: float,
        folds: InnerFolds | None,
    ) -> None:
        if not 0 < rate < 1:
            raise InputError(f"max_fpr is a fraction above 0 and below 1, like 0.01, not {rate}.")
        if self.classes_[0] != 0:
            raise InputError(
                "A false-alarm rate needs benign training rows with the label 0, "
                f"but the first label is {self.classes_.tolist()[0]!r}."
            )
        # Rows that are equal on a few chosen columns are not copies, and new rows will be so too.
        folds = folds or inner_folds(frame, codes, HELD_OUT, seed=self.seed, duplicates="keep")
        [(kept, _)], [(_, held)] = folds.pairs, folds.scored
        attack, new = codes[held] > 0, ~folds.frequent[held]
        if not attack.any():
            raise InputError("There are too few attack rows to set a threshold. Give more rows.")
        [fitted] = fit_on([np.union1d(kept, np.flatnonzero(folds.frequent))])
        self.__dict__.update(vars(fitted))
        scores = self._attack_scores(frame.iloc[held])
        # The rate must hold with the frequent benign rows, and on traffic that lacks them.
        self.threshold_ = max(
            threshold_for(scores[rows], attack[rows], rate) for rows in (new | attack, slice(None))
        )
        alarms = scores > self.threshold_
        self.notes_ += (
            f"The threshold {self.threshold_:.4g} was set on {len(held):,} training rows that the "
            f"model was not fitted on. There it flags {alarms[~attack].mean():.2%} of the benign "
            f"rows and {alarms[attack].mean():.2%} of the attacks.",
        )

    def _attack_scores(self, frame: pd.DataFrame) -> np.ndarray:
        return 1 - self._proba(self.pipeline_.transform(frame))[:, 0]

    def _proba(self, matrix: np.ndarray) -> np.ndarray:
        proba = np.zeros((len(matrix), len(self.classes_)))
        if len(matrix):
            with tolerating_overflow():
                scores = _scores(self.model_, matrix, len(self.fitted_codes_))
            proba[:, self.fitted_codes_] = scores
        return proba


def _scores(model: Any, matrix: np.ndarray, classes: int) -> np.ndarray:
    """Probabilities, or the nearest thing that the user's estimator offers."""
    if hasattr(model, "predict_proba"):
        return model.predict_proba(matrix)
    if hasattr(model, "decision_function"):
        margins = model.decision_function(matrix).astype(np.float64)
        return both_classes(expit(margins)) if margins.ndim == 1 else softmax(margins, axis=1)
    return np.eye(classes)[np.asarray(model.predict(matrix), int)]
