"""Imputers. A number that is infinite or too large for float32 counts as missing too."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import chdtrc, expit

from metaopt.data.cells import (
    float_type,
    is_missing,
    level_names,
    levels_by_frequency,
    means,
    medians,
    missing_counts,
    usable,
)
from metaopt.data.frames import number_blocks, with_numbers
from metaopt.data.preprocessing.base import CellTransformer
from metaopt.data.preprocessing.encoding import Encoder
from metaopt.data.preprocessing.scaling import Standard
from metaopt.data.splitting.sampling import sample_rows
from metaopt.data.targets import label_codes

_SIGNIFICANCE = 0.01
# MLFIM fits three models for each incomplete column. These limits keep its cost in proportion.
_MAX_ROWS = 50_000
_MAX_CELLS = 10_000_000
_MAX_PREDICTORS = 100
_MAX_PREDICTORS_IN_ALL = 20_000


class _Imputer(CellTransformer):
    """Fills a missing value with its column's typical number, or its most frequent category."""

    def _typical(self, block: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _fit(self, frame: pd.DataFrame, y: Any) -> None:
        self.fills_ = np.zeros(frame.shape[1])
        for positions, block in number_blocks(frame):
            self.fills_[positions] = self._typical(usable(block))
        self.modes_ = {
            position: levels[0]
            for position in np.flatnonzero(self.categorical_).tolist()
            if (levels := levels_by_frequency(frame.iloc[:, position]))
        }

    def _transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        incomplete = np.flatnonzero((missing_counts(frame) > 0) & ~self.categorical_)
        for position, mode in self.modes_.items():
            column = frame.iloc[:, position]
            if column.hasnans:
                levels = dict(zip(level_names(column), column.cat.categories, strict=True))
                if mode not in levels:
                    column = column.cat.add_categories([mode])
                frame.isetitem(position, column.fillna(levels.get(mode, mode)))
        return with_numbers(frame, self._filled(frame, incomplete))

    def _filled(
        self, frame: pd.DataFrame, incomplete: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for positions, block in number_blocks(frame, incomplete):
            fills = self.fills_[positions, np.newaxis].astype(float_type(block))
            yield positions, np.where(is_missing(block), fills, block)


class MeanImputer(_Imputer):
    """Fills missing numbers with the training mean, and missing categories with the mode."""

    def _typical(self, block: np.ndarray) -> np.ndarray:
        return means(block)


class MLFIM(_Imputer):
    """The imputer of DataMIDS: finds out why values are missing, and fills them to suit.

    This is a reconstruction, as the paper gives the remedies but no rule to choose one. Nested
    logistic models predict which cells are missing, and likelihood-ratio tests at 0.01 decide:

    - MNAR, if the class adds to the other columns: linear regression on those columns, kept
      within the observed range. The label never fills a cell.
    - MAR, if the other columns predict them: the previous row's value, else the next one's.
    - MCAR otherwise, and for any cell that is left: the training median, or mode.

    Attributes
    ----------
    mechanisms_ : dict
        "MNAR", "MAR" or "MCAR" for each column with missing values in training.
    lost_information_ : dict
        For the same columns, the share of the Fisher information about the mean that is lost,
        which is the share of missing values.
    notes_ : list of str
        The same in words.

    References
    ----------
    .. [1] Dahiya and Nitin, Computers, Materials & Continua 74(2), 2023, 4183-4201.
    """

    def __init__(self, random_state: int | None = 0) -> None:
        self.random_state = random_state

    def _typical(self, block: np.ndarray) -> np.ndarray:
        return medians(block)

    def _fit(self, frame: pd.DataFrame, y: Any) -> None:
        super()._fit(frame, y)
        lost = missing_counts(frame) / len(frame)
        incomplete = np.flatnonzero(lost)
        self.lost_information_ = {self.columns_[p]: float(lost[p]) for p in incomplete}
        self.mechanisms_: dict[str, str] = {}
        self.regressions_: dict[int, tuple[np.ndarray, np.ndarray, np.ndarray]] = {}
        self.notes_: list[str] = []
        if not len(incomplete):
            return
        labels = np.zeros(len(frame), int) if y is None else label_codes(y, len(frame))[0]
        limit = np.clip(_MAX_CELLS // frame.shape[1], 1000, _MAX_ROWS)
        rows = sample_rows(labels, int(limit), self.random_state)
        if len(rows) < len(frame):
            self.notes_.append(f"MLFIM tested a stratified sample of {len(rows):,} rows.")
        self._diagnose(frame.take(rows), labels[rows], incomplete)
        self.notes_ += [
            f"MLFIM: {name} is {kind}, and has lost {self.lost_information_[name]:.2%} of the "
            "information about its mean."
            for name, kind in self.mechanisms_.items()
        ]

    def _diagnose(self, frame: pd.DataFrame, labels: np.ndarray, incomplete: np.ndarray) -> None:
        self.encoder_ = Encoder(one_hot=True).fit(frame)
        encoded = self.encoder_.transform(frame).astype(np.float64)
        self.scaler_ = Standard().fit(encoded)
        matrix = self.scaler_.transform(encoded)
        classes = labels[:, np.newaxis] == np.unique(labels)[1:]
        width = min(_MAX_PREDICTORS, max(5, _MAX_PREDICTORS_IN_ALL // len(incomplete)))
        width = max(1, min(width, len(frame) // 10))
        for position, others in _relatives(matrix, self.encoder_.sources_, incomplete, width):
            column = frame.iloc[:, position]
            categorical = self.categorical_[position]
            missing = column.isna().to_numpy() if categorical else is_missing(column.to_numpy())
            kind = self.mechanisms_[column.name] = _mechanism(missing, matrix[:, others], classes)
            if kind == "MNAR" and not categorical:
                seen = column.to_numpy(np.float64)[~missing]
                weights = np.linalg.lstsq(_with_ones(matrix[:, others][~missing]), seen, 1e-8)[0]
                self.regressions_[position] = others, weights, np.array([seen.min(), seen.max()])

    def _transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        counts = missing_counts(frame)
        regressed = [position for position in self.regressions_ if counts[position]]
        filled = with_numbers(frame, self._regressed(frame, regressed) if regressed else [])
        for position in np.flatnonzero(counts):
            if self.mechanisms_.get(self.columns_[position]) == "MAR":
                column = frame.iloc[:, position]
                if not self.categorical_[position]:
                    column = column.mask(is_missing(column.to_numpy()))
                filled.isetitem(position, column.ffill().bfill())
        return super()._transform(filled)

    def _regressed(
        self, frame: pd.DataFrame, positions: list[int]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        encoded = self.encoder_.transform(frame)
        for position in positions:
            others, weights, bounds = self.regressions_[position]
            values = frame.iloc[:, position].to_numpy(copy=True)
            missing = is_missing(values)
            known = encoded[np.ix_(missing, others)] - self.scaler_.offset_[others]
            values[missing] = (_with_ones(known / self.scaler_.scale_[others]) @ weights).clip(
                *bounds
            )
            yield np.array([position]), values[np.newaxis]


def _relatives(
    matrix: np.ndarray, sources: np.ndarray, positions: np.ndarray, width: int
) -> Iterator[tuple[int, np.ndarray]]:
    """For each source column, up to `width` other columns of `matrix`, the most correlated.

    They are chosen by the column's values: choosing by which are missing would bias the tests.
    """
    for part in np.array_split(positions, len(positions) // 256 + 1):
        closeness = np.abs(matrix[:, np.searchsorted(sources, part)].T @ matrix)
        for position, scores in zip(part.tolist(), closeness, strict=True):
            others = np.flatnonzero(sources != position)
            yield position, others[np.argsort(-scores[others], kind="stable")[:width]]


def _mechanism(missing: np.ndarray, others: np.ndarray, classes: np.ndarray) -> str:
    if missing.all() or not missing.any():
        return "MCAR"
    constant, columns, full = (
        _logistic_fit(missing, predictors)
        for predictors in (others[:, :0], others, np.hstack([others, classes]))
    )
    if _improves(columns, full):
        return "MNAR"
    return "MAR" if _improves(constant, columns) else "MCAR"


def _improves(small: tuple[float, int], large: tuple[float, int]) -> bool:
    """The likelihood-ratio test between nested fits, each a deviance and a rank."""
    gain, freedom = small[0] - large[0], large[1] - small[1]
    return freedom > 0 and gain > 0 and chdtrc(freedom, gain) < _SIGNIFICANCE


def _logistic_fit(outcome: np.ndarray, predictors: np.ndarray) -> tuple[float, int]:
    """The deviance and the rank of an unpenalised logistic regression with an intercept."""
    design = _with_ones(predictors)
    # An orthonormal basis drops copied columns from the rank, and makes L-BFGS converge quickly.
    variances, axes = np.linalg.eigh(design.T @ design / len(design))
    real = variances > 1e-9 * variances.max()
    basis = design @ (axes[:, real] / np.sqrt(variances[real]))

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = basis @ weights
        value = (np.logaddexp(0, logits) - outcome * logits).sum()
        return value, (expit(logits) - outcome) @ basis

    start = np.log(outcome.sum() / (~outcome).sum()) * basis.mean(axis=0)
    fit = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 200, "ftol": 1e-7})
    return 2 * fit.fun, int(real.sum())


def _with_ones(matrix: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(matrix)), matrix])
