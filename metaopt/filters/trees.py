"""Rankers that ask trees which columns they use."""

from dataclasses import replace

import numpy as np

from metaopt.core.errors import import_lightgbm
from metaopt.data.cells import tolerating_overflow
from metaopt.filters.base import Filter, Ranking, place_scores
from metaopt.filters.information import shortlist
from metaopt.filters.reducer import settings
from metaopt.filters.rows import TrainingRows
from metaopt.kernels.information import best_interval_split


@settings
class ForestImportance(Filter):
    """Ranks by the decrease of Gini impurity in a random forest."""

    trees: int = 100
    max_rows: int | None = 30_000

    def score_columns(self, table: TrainingRows) -> np.ndarray:
        sample = table.sample(self.max_rows, self._seed(), "The forest grows on")
        return self._importances(sample.matrix(), sample.y)

    def _importances(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        from sklearn.ensemble import RandomForestClassifier

        forest = RandomForestClassifier(self.trees, random_state=self._seed(), n_jobs=1)
        with tolerating_overflow():
            return forest.fit(X, y).feature_importances_


@settings
class RFE(ForestImportance):
    """Recursive elimination: refits a random forest and drops its weakest column, until k remain.

    A score is the place in the order of elimination.

    Parameters
    ----------
    singly : int
        Columns go one by one from this number down. Above it, a round drops half of the surplus.
    """

    max_rows: int | None = 10_000
    singly: int = 50

    def score_columns(self, table: TrainingRows) -> np.ndarray:
        sample = table.sample(self.max_rows, self._seed(), "Recursive elimination fits")
        X, left = sample.matrix(), np.flatnonzero(sample.varies)
        keep = self.k or 1
        if len(left) > max(self.singly, keep) + 3:
            table.notes.append(
                f"Recursive elimination drops several columns a round while over "
                f"{max(self.singly, keep):,} remain."
            )
        dropped: list[int] = []
        while len(left) > 1:
            weakest_first = left[np.lexsort((-left, self._importances(X[:, left], sample.y)))]
            surplus = len(left) - max(self.singly, keep)
            n = max(1, surplus // 2) if len(left) > keep else len(left)
            dropped.extend(weakest_first[:n])
            left = np.sort(weakest_first[n:])
        return place_scores(np.array([*dropped, *left], int)[::-1], table.width)


@settings
class Shap(Filter):
    """Ranks by the mean absolute TreeSHAP value of a default LightGBM model.

    Parameters
    ----------
    samples : int, optional
        Rows that are explained. Past two classes there is a model for each class, and the rows
        shrink in proportion, to no fewer than a fifth.
    max_rows, max_columns : int, optional
        What the model is trained on.
    """

    samples: int | None = 1000
    max_rows: int | None = 20_000
    max_columns: int | None = 1000

    def score_columns(self, table: TrainingRows) -> np.ndarray:
        scores = np.zeros(table.width)
        sample = table.sample(self.max_rows, self._seed(), "SHAP's model trains on")
        columns = shortlist(sample, self.max_columns, "SHAP's model sees")
        X, classes = sample.select(columns).matrix(), len(sample.class_sizes)
        model = (
            import_lightgbm()
            .LGBMClassifier(
                # The default of 20 rows a leaf would leave a tiny table without a split.
                min_child_samples=int(np.clip(sample.height // 10, 1, 20)),
                # Unregularised, the leaves of rare classes diverge and take over the scores.
                reg_lambda=float(classes > 2),
                random_state=self._seed(),
                n_jobs=1,
                deterministic=True,
                force_col_wise=True,
                verbose=-1,
            )
            .fit(X, sample.y)
        )
        n = self.samples and max(2 * self.samples // classes, self.samples // 5, 1)
        rows = sample.sample_rows(n, self._seed(), "SHAP explains")
        values = model.booster_.predict(X[rows], pred_contrib=True, num_threads=1, verbosity=-1)
        # Each class has a value for each column, and then its bias.
        scores[columns] = np.abs(values).reshape(-1, len(columns) + 1).mean(axis=0)[:-1]
        return scores


@settings
class HpTTTree(Filter):
    """HpTT-DT: ranks by the gains of an entropy tree that splits near each column's mean.

    A node tries `thresholds` points across the 95% confidence interval of the mean. A column
    that the tree never uses is never selected, unless it uses none.
    """

    depth: int = 8
    thresholds: int = 11
    max_rows: int | None = 200_000

    def rank(self, table: TrainingRows) -> Ranking:
        self._require("thresholds", self.thresholds >= 2, "2 or more")
        ranking = super().rank(table)
        return replace(ranking, order=ranking.order[: np.count_nonzero(ranking.scores) or 1])

    def score_columns(self, table: TrainingRows) -> np.ndarray:
        sample = table.sample(self.max_rows, self._seed(), "The HpTT tree grows on")
        columns, y = np.ascontiguousarray(sample.matrix().T), sample.y
        bits = np.zeros(table.width)
        nodes = [(np.arange(sample.height), 0)]
        while nodes:
            rows, depth = nodes.pop()
            if depth == self.depth or (y[rows] == y[rows[0]]).all():
                continue
            nats, column, threshold = best_interval_split(columns, rows, y, self.thresholds)
            if column >= 0:
                bits[column] += len(rows) / sample.height * nats / np.log(2)
                low = columns[column, rows] <= np.float64(threshold)
                nodes += [(rows[low], depth + 1), (rows[~low], depth + 1)]
        return bits
