"""A fitted detector in one zip file, which loads without running any code from it.

`parts` stores metaopt's own classes as JSON and arrays, `own_estimators` stores the user's with
skops, and `format_1` reads the files of release 0.1.0.
"""

import io
import json
import logging
import sys
import warnings
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import sklearn
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.utils.validation import check_is_fitted

from metaopt.core.errors import InputError
from metaopt.core.files import replace_file
from metaopt.core.registry import parse_spec
from metaopt.detectors.catalogue import build_model, is_built_in
from metaopt.detectors.detector import Detector
from metaopt.detectors.neural.own import OwnNetwork
from metaopt.detectors.saving import format_1, parts
from metaopt.detectors.saving.own_estimators import OtherVersion

FORMAT = 2
_HEADER = "detector.json"
_LIBRARIES = ("metaopt", "numpy", "scipy", "pandas", "lightgbm", "xgboost", "torch", "skops")


def save_detector(
    detector: Detector, path: str | Path, schema: Mapping[str, Any] | None = None
) -> None:
    """Write a fitted detector, with the `Dataset.schema()` by which later files are read."""
    check_is_fitted(detector, "model_")
    members: dict[str, bytes] = {}
    stored = parts.encode(detector, members)
    loaded = {
        name: str(sys.modules[name].__version__) for name in _LIBRARIES if sys.modules.get(name)
    }
    header = {
        "format": FORMAT,
        "versions": {"scikit-learn": sklearn.__version__} | loaded,
        "features": detector.features_,
        "threshold": detector.threshold_,
        "schema": dict(schema or {}),
        "detector": stored,
    }
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(_HEADER, json.dumps(header, indent=1))
        for name, member in members.items():
            archive.writestr(name, member)
    replace_file(Path(path), content.getvalue())


def load_detector(path: str | Path, build: Any = None) -> tuple[Detector, dict[str, Any]]:
    """The detector in a file, and the schema that was saved with it.

    A network of the user's own needs the function that built it, or its name as `file.py:build`.
    """
    if not Path(path).is_file():
        raise InputError(f"There is no saved detector at {path}. select and tune save one.")
    try:
        with zipfile.ZipFile(path) as archive:
            header = json.loads(archive.read(_HEADER))
            saved_with = header.get("versions", header).get("scikit-learn")
            with warnings.catch_warnings(record=True, action="always") as remarks:
                detector = _read(header, archive, build)
        schema = dict(header["schema"])
    except PermissionError:
        raise
    except InputError as error:
        raise InputError(f"{path} was not loaded. {error}") from None
    except Exception as error:
        if isinstance(error, OtherVersion) and saved_with != sklearn.__version__:
            raise InputError(
                f"{path} holds an estimator of scikit-learn {saved_with}, which version "
                f"{sklearn.__version__} cannot open ({error}). Install that one, or train again."
            ) from error
        raise InputError(
            f"{path} is damaged, or is not a metaopt detector ({error}). Save the detector again."
        ) from error
    # Only a detector that holds an estimator of the user's own depends on scikit-learn's version.
    if any(each.category is InconsistentVersionWarning for each in remarks):
        logging.getLogger("metaopt").warning(
            "%s was saved with scikit-learn %s, and this is %s: its scores may differ.",
            *(path, saved_with, sklearn.__version__),
        )
    return detector, schema


def _read(header: dict[str, Any], archive: zipfile.ZipFile, build: Any) -> Detector:
    if header["format"] > FORMAT:
        raise InputError(
            f"It was saved by a newer metaopt, in format {header['format']}; this one reads format "
            f"{FORMAT}. Upgrade metaopt."
        )
    if header["format"] == 1:
        detector = format_1.read(archive)
    else:
        detector = parts.decode(header["detector"], archive.read)
    if not isinstance(detector, Detector):
        raise ValueError("it holds no detector")
    if isinstance(detector.model_, OwnNetwork):
        _give_function(detector, build)
    elif build is not None:
        raise InputError("It holds no network of your own, so it takes no function to build one.")
    # Parts that are incomplete, or do not fit together, should fail now and not amid the flows.
    # The user's own estimators may refuse a made-up row.
    extractor = detector.extractor
    if is_built_in(detector.detector) and (extractor is None or parts.name_of(extractor)):
        row = np.zeros((1, len(detector.features_)))
        matrix = detector.pipeline_.transform(pd.DataFrame(row, columns=detector.features_))
        detector.model_.predict_proba(matrix)
    return detector


def _give_function(detector: Detector, build: Any) -> None:
    network = detector.model_
    given = None if build is None else build_model(build)
    if not isinstance(given, OwnNetwork):
        raise InputError(
            f"It holds the weights of your own network, but not its code. Give the function "
            f"{network.function}: build={network.function} in Python, or --build "
            f"FILE.py:{network.function}."
        )
    network.use(given.function)
    detector.params = parse_spec(detector.detector)[1] | dict(detector.params or {})
    detector.detector = given.function
