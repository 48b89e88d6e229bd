"""The detectors by name, and how one is built from its settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sklearn.base import clone
from sklearn.utils._param_validation import InvalidParameterError

from metaopt.core.errors import InputError, unknown
from metaopt.core.identity import fingerprint, plain
from metaopt.core.registry import Registry, configure, parse_spec
from metaopt.core.user_files import named_in_file
from metaopt.data.targets import require_classifier

_HERE = "metaopt.detectors"

DETECTORS = Registry(
    "detector",
    {
        "lightgbm": f"{_HERE}.boosting:LightGBM",
        "xgboost": f"{_HERE}.boosting:XGBoost",
        "tree": "sklearn.tree:DecisionTreeClassifier",
        "forest": f"{_HERE}.trees:Forest",
        "bagged-trees": f"{_HERE}.trees:BaggedTrees",
        "extra-trees": "sklearn.ensemble:ExtraTreesClassifier",
        "random-forest": "sklearn.ensemble:RandomForestClassifier",
        "logistic": f"{_HERE}.logistic:Logistic",
        "svm": f"{_HERE}.svm:SVM",
        "knn": f"{_HERE}.twins:NeighboursTwin",
        "naive-bayes": f"{_HERE}.twins:NaiveBayesTwin",
        "linear": f"{_HERE}.twins:RidgeTwin",
        "dnn": f"{_HERE}.neural.networks:DNN",
        "cnn-1d": f"{_HERE}.neural.networks:CNN1D",
        "cnn": f"{_HERE}.neural.networks:CNN",
        "bnm-tgan": f"{_HERE}.neural.networks:BNMtGAN",
        "gan": f"{_HERE}.neural.networks:GAN",
        "elman": f"{_HERE}.neural.networks:Elman",
        "anfis": f"{_HERE}.neural.networks:ANFIS",
    },
)
NETWORKS = {name for name, target in DETECTORS.targets.items() if ".neural." in target}


def build_model(detector: Any, params: Mapping[str, Any] | None = None, **defaults: Any) -> Any:
    """An unfitted classifier, from a spec such as `"svm(C=10)"` or from the user's estimator.

    A function that builds a torch module gives a network. `file.py:name` names such a function,
    or an estimator.

    A wrong name or setting, or a missing extra, is reported here, before anything is trained.
    `defaults` fill the settings that the classifier has and the user left out.
    """
    source, settings = parse_spec(detector) if isinstance(detector, str) else (detector, {})
    settings |= params or {}
    if isinstance(source, str) and source.endswith(".py"):
        raise InputError(f"Name the function in the file too, as {source}:build.")
    if is_in_file(source):
        source = pinned(detector).named
    if isinstance(source, str):
        model = configure(DETECTORS[source], source, settings, defaults)
    elif callable(source) and not hasattr(source, "fit"):
        from metaopt.detectors.neural.own import OwnNetwork

        model = OwnNetwork.of(source, settings, defaults)
    else:
        model = _own_estimator(source, settings, defaults)
    try:
        if hasattr(model, "_parameter_constraints"):
            model._validate_params()
    except InvalidParameterError as error:
        raise InputError(str(error)) from None
    return model


def is_in_file(spec: Any) -> bool:
    """Whether a detector or a space is named as `file.py:name`."""
    return isinstance(spec, str) and ".py:" in spec


def is_built_in(spec: Any) -> bool:
    """Whether a detector is given by its name in `DETECTORS`, with or without settings."""
    return isinstance(spec, str) and not is_in_file(spec)


class _Pinned(str):
    """A spec such as `file.py:build`, with the object that it named when the file was read."""

    named: Any


def pinned(spec: Any) -> Any:
    """The same spec, which an edit to its file in the middle of a study no longer changes."""
    if is_in_file(spec) and not isinstance(spec, _Pinned):
        spec = _Pinned(spec)
        spec.named = named_in_file(parse_spec(spec)[0])
    return spec


def short_name(spec: Any) -> str:
    """What a study calls a detector. It is the same from any folder."""
    if is_in_file(spec):
        file, _, rest = spec.partition(".py:")
        return f"{Path(file).name}.py:{rest}"
    return spec if isinstance(spec, str) else getattr(spec, "__name__", type(spec).__name__)


def identity_of_spec(spec: Any) -> Any:
    """A detector or a space as a store holds it. One in a file changes with its code."""
    if not is_in_file(spec):
        return plain(spec)
    return f"{short_name(spec)} {fingerprint(pinned(spec).named)}"


def _own_estimator(estimator: Any, params: Mapping[str, Any], defaults: Mapping[str, Any]) -> Any:
    if isinstance(estimator, type) or not all(
        hasattr(estimator, method) for method in ("fit", "predict", "get_params")
    ):
        raise InputError(
            "A detector is a name, a function that builds a torch module, or an instance of a "
            f"scikit-learn classifier such as DecisionTreeClassifier(), not {estimator!r}."
        )
    require_classifier(estimator)
    model = clone(estimator)
    known = model.get_params()
    for key in sorted(params.keys() - known.keys()):
        raise unknown(f"{type(model).__name__} setting", key, known)
    # Left at None, an estimator or a step of a pipeline would draw from NumPy's global generator.
    unset = {
        key: defaults.get("random_state")
        for key, value in known.items()
        if value is None and key.rpartition("__")[2] == "random_state"
    }
    if known.get("categorical", False) is None:
        unset["categorical"] = defaults.get("categorical")
    return model.set_params(**{**unset, **params})
