"""Scores new flows with the detector that `select` or `tune` saved."""

import contextlib
import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from metaopt.core import InputError
from metaopt.data.names import listing
from metaopt.data.reading.sources import as_list
from metaopt.data.schema.labels import class_key
from metaopt.data.schema.schema import Schema
from metaopt.data.schema.streaming import Chunk, ChunkReader
from metaopt.detectors import load_detector
from metaopt.study.exporting import check_target, open_target, write_rows
from metaopt.study.folder import DETECTOR_FILE
from metaopt.study.metrics import attacks_caught, from_confusion, has_positive_side


class _Scorer:
    """Scores flows chunk by chunk, and counts what the metrics of the labelled ones need."""

    def __init__(self, folder: str | Path, build: Any) -> None:
        path = Path(folder)
        self.path = path if path.is_file() else path / DETECTOR_FILE
        self.detector, self.schema = load_detector(self.path, build)
        self.classes = self.schema.get("classes", [])
        if not set(self.detector.classes_.tolist()) <= set(range(len(self.classes))):
            raise InputError(
                f"{self.path} does not say how its training data was read. Fit the detector on "
                "data.X and data.y, and save it with save_detector(detector, path, data.schema())."
            )
        # The last class stands for all that training lacked: such a row is never called right.
        self.confusion = np.zeros((len(self.classes) + 1,) * 2, dtype=np.int64)
        self.detects = has_positive_side(len(self.classes), self.schema["has_benign"])
        self.ranked: list[tuple[np.ndarray, np.ndarray]] = []  # classes and scores, for the AUC
        self.outcomes: Counter[tuple[str, bool]] = Counter()  # by attack type, and whether caught
        self.rows = self.alerts = 0
        self.positions: list[Any] = []  # of each chunk's rows in a DataFrame
        self.label_warnings: list[str] = []

    def score(self, data: Any, **reading: Any) -> Iterator[pd.DataFrame]:
        reader = ChunkReader(self.schema, **reading)
        self.label_warnings = reader.label_warnings
        for chunk in reader.read(data, self.detector.features_):
            predicted, probabilities = self.detector.predict_with_proba(chunk.X)
            scored = {
                "row": np.arange(self.rows, self.rows + len(predicted)) + 1,
                "prediction": pd.Categorical.from_codes(predicted, self.classes),
            }
            if self.schema["has_benign"]:
                scored |= {
                    "alert": (predicted > 0).astype(np.int8),
                    "score": 1 - probabilities[:, 0],
                }
                self.alerts += int(np.count_nonzero(predicted))
            else:
                scored["score"] = probabilities.max(axis=1)
            if chunk.y is not None:
                self._count(chunk, chunk.y, predicted.astype(np.intp), probabilities)
            self.rows += len(predicted)
            self.positions.append(chunk.positions)
            identifiers = chunk.identifiers.rename(
                columns={name: f"input {name}" for name in scored}
            )
            yield pd.concat([pd.DataFrame(scored), identifiers.reset_index(drop=True)], axis=1)

    def _count(
        self, chunk: Chunk, y: np.ndarray, predicted: np.ndarray, probabilities: np.ndarray
    ) -> None:
        known = y >= 0
        np.add.at(self.confusion, (y[known], predicted[known]), 1)
        scores = probabilities[:, 1:].sum(axis=1, keepdims=True) if self.detects else probabilities
        self.ranked.append((y[known].astype(np.int16), scores[known]))
        attacks, caught = attacks_caught(y, predicted, self.detects)
        outcomes = pd.DataFrame({"type": chunk.attack_types, "caught": caught})[attacks]
        self.outcomes += Counter(outcomes.value_counts().to_dict())

    def _auc(self) -> float | None:
        y, scores = map(np.concatenate, zip(*self.ranked, strict=True))
        sides = [y > 0] if self.detects else [y == code for code in self.detector.classes_]
        areas = [
            roc_auc_score(side, score)
            for side, score in zip(sides, scores.T, strict=True)
            if 0 < side.sum() < len(side)
        ]
        return float(np.mean(areas)) if areas else None

    def _recall(self, seen: bool) -> float | None:
        """The recall of the attack types that training had, or of the others."""
        schema = Schema(self.schema)
        if schema.attack_types is None or not schema.types_compare(n for n, _ in self.outcomes):
            return None
        trained, counts = set(map(class_key, schema.attack_types)), [0, 0]
        for (name, caught), count in self.outcomes.items():
            counts[caught] += count * ((class_key(name) in trained) == seen)
        return counts[True] / sum(counts) if sum(counts) else None

    def facts(self) -> dict[str, Any]:
        labelled = 0 if self.label_warnings else int(self.confusion.sum())
        counts = self.confusion if self.confusion[-1].any() else self.confusion[:-1, :-1]
        test: dict[str, Any] | None = None
        if labelled:
            test = {
                **from_confusion(counts, has_benign=self.schema["has_benign"]),
                "auc": self._auc(),
                "recall_seen": self._recall(seen=True),
                "recall_unseen": self._recall(seen=False),
                "confusion": counts.tolist(),
            }
        alerts = self.alerts if self.schema["has_benign"] else None
        return {
            "rows": self.rows,
            "alerts": alerts,
            "labelled_rows": labelled,
            "test": test,
            "label_warnings": self.label_warnings,
        }


def predict(folder: str | Path, data: Any, *, build: Any = None, **reading: Any) -> pd.DataFrame:
    """A row for each flow: its `row` number, `prediction`, `alert`, `score`, and identifiers.

    `folder` is the `out` of `select` or `tune`. The data needs only the chosen columns.
    A DataFrame's index is kept. `build` is the function of a network of your own.
    """
    scorer = _Scorer(folder, build)
    scored = pd.concat(scorer.score(data, **reading), ignore_index=True)
    if isinstance(data, pd.DataFrame):
        scored.index = data.index[np.concatenate(scorer.positions)]
    return scored


def write_predictions(
    folder: str | Path,
    data: Any,
    out: str | Path | IO[bytes] | None,
    *,
    build: Any = None,
    **reading: Any,
) -> dict[str, Any]:
    """Stream the rows of `predict` to CSV. Gives counts, and metrics if the labels are sound."""
    scorer, header, late = _Scorer(folder, build), None, set()
    with contextlib.ExitStack() as stack:
        if isinstance(out, str | Path):
            check_target(out, [*as_list(data), scorer.path])
            out = stack.enter_context(open_target(out))
        for rows in scorer.score(data, **reading):
            first, header = header is None, rows.columns if header is None else header
            late.update(rows.columns.difference(header))
            if out is not None:
                write_rows(rows.reindex(columns=header), out, header=first)
    if late and out is not None:
        message = "The output leaves out %s, which only later rows have."
        logging.getLogger("metaopt").warning(message, listing(sorted(late)))
    return scorer.facts()
