"""The way from source columns to the matrix that a model sees."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from metaopt.core.errors import InputError, unknown
from metaopt.data.frames import is_categorical
from metaopt.data.preprocessing import Preparation
from metaopt.data.preprocessing.encoding import Encoder


class InputPipeline:
    """Preparation, an optional extractor and the encoding, all learnt from training rows.

    Attributes
    ----------
    sources_ : int array
        For each column of the matrix, its source column, or its component with an extractor.
    categorical_ : bool array
        For each column of the matrix, whether it holds category codes.
    """

    encoder_: Encoder | None

    def __init__(self, preprocess: Sequence[str], extractor: Any, seed: int) -> None:
        self.preparation = Preparation(preprocess, seed)
        self.extractor = None if extractor is None else clone(extractor)

    def fit_resample(
        self, frame: pd.DataFrame, y: np.ndarray, encode: bool = True
    ) -> tuple[Any, np.ndarray]:
        """The training matrix and its labels, with any rows that oversampling adds.

        Without `encode` the rows stay a frame, for a model that prepares its columns itself.
        """
        encode = encode or self.extractor is not None
        table, y = self.preparation.fit_resample(frame if encode else _guarded(frame), y)
        if self.extractor is not None:
            table = self.extractor.fit_transform(table, y)
        self.notes_ = (*self.preparation.notes_, *getattr(self.extractor, "notes_", ()))
        if not encode:
            self.encoder_, self.sources_ = None, np.arange(frame.shape[1])
            self.categorical_ = is_categorical(table)
            return table.astype(_other_types(frame)), y
        self.encoder_ = Encoder(one_hot=self.preparation.one_hot).fit(table)
        self.sources_ = self.encoder_.sources_
        self.categorical_ = self.encoder_.categorical_[self.sources_] & (not self.encoder_.one_hot)
        return self.encoder_.transform(table), y

    def transform(self, frame: pd.DataFrame) -> Any:
        """Later rows, in the form of the training rows."""
        if not len(frame):
            return np.empty((0, len(self.sources_)), np.float32)
        if self.encoder_ is None:
            return self.preparation.transform(_guarded(frame)).astype(_other_types(frame))
        table = self.preparation.transform(frame)
        if self.extractor is not None:
            table = self.extractor.transform(table)
        return self.encoder_.transform(table)


def checked_features(features: Sequence[str] | None, columns: Sequence[str]) -> list[str]:
    """The `columns` that `features` names, once each. None stands for all."""
    features = [features] if isinstance(features, str) else features
    names = list(columns if features is None else dict.fromkeys(map(str, features)))
    if not names:
        raise InputError("A detector needs at least one feature.")
    for name in sorted(set(names) - set(columns)):
        raise unknown("feature", name, columns)
    return names


def _other_types(frame: pd.DataFrame) -> dict[Any, Any]:
    """The types of the columns of text, flags or times, by which a model may pick them."""
    return {name: dtype for name, dtype in frame.dtypes.items() if dtype.kind not in "iuf"}


def _guarded(frame: pd.DataFrame) -> pd.DataFrame:
    """Those columns as categories, whose values no preprocessing step reads as numbers."""
    return frame.astype(dict.fromkeys(_other_types(frame), "category"))
