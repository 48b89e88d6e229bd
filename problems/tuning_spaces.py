"""The built-in spaces of the detectors' hyperparameters. A detector's first is its default."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from metaopt.core import Choice, InputError, Integer, Real, Variable, unknown

Variables = dict[str, Variable]

_FIVE_GENES: Variables = {
    "conv_layers": Integer(1, 4),
    "pool_layers": Integer(0, 4),
    "pooling": Choice(["max", "average"], when=("pool_layers", (1, 2, 3, 4))),
    "dense_layers": Integer(1, 3),
    "kernel_size": Integer(2, 7),
}
_RATE: Variables = {"learning_rate": Real(3e-4, 2e-2, log=True)}
_DROPOUT: Variables = {"dropout": Real(0, 0.5, step=0.125)}
_WEIGHTS: Variables = {"class_weight": Choice([None, "balanced"])}
_BAGGING: Variables = {
    "n_estimators": Integer(10, 100, log=True),
    "max_depth": Choice([10, 20, None]),
    "min_samples_leaf": Integer(1, 10, log=True),
}
_FOREST_GRID: Variables = {
    "n_estimators": Choice([50, 100, 200]),
    "max_depth": Choice([10, 20, None]),
    "max_features": Choice(["sqrt", 0.5, 1.0]),
}

# A "paper" space has the genes that a paper names; every range is a reconstruction.
SPACES: dict[str, dict[str, Variables]] = {
    "cnn": {
        "paper": _FIVE_GENES,
        "wide": _FIVE_GENES | {"filters": Integer(8, 48, step=8)} | _DROPOUT | _RATE,
    },
    "svm": {
        "paper": {
            "kernel": Choice(["linear", "poly", "rbf", "sigmoid"]),
            "C": Real(2**-5, 2**15, log=True),
            "gamma": Real(2**-15, 2**3, log=True, when=("kernel", ("poly", "rbf", "sigmoid"))),
            "degree": Integer(2, 5, when=("kernel", ("poly",))),
            "coef0": Real(0, 1, when=("kernel", ("poly", "sigmoid"))),
        },
        "rbf": {"C": Real(0.1, 1e3, log=True), "gamma": Real(1e-3, 10, log=True)},
    },
    "tree": {
        "paper": {
            "criterion": Choice(["gini", "entropy"]),
            "max_depth": Choice([5, 10, 20, None]),
            "min_samples_leaf": Choice([1, 2, 5, 10]),
        }
    },
    "extra-trees": {"paper": _FOREST_GRID},
    "logistic": {"paper": {"C": Real(1e-3, 1e3, log=True)}},
    "xgboost": {
        "paper": {
            "n_estimators": Choice([100, 200, 400]),
            "max_depth": Integer(3, 9, step=3),
            "learning_rate": Choice([0.05, 0.1, 0.3]),
            "subsample": Choice([0.8, 1.0]),
        }
    },
    "lightgbm": {
        "wide": {
            "n_estimators": Integer(50, 400, log=True),
            "learning_rate": Real(0.02, 0.3, log=True),
            "num_leaves": Integer(7, 127, log=True),
            "min_child_samples": Integer(2, 100, log=True),
            "colsample_bytree": Real(0.4, 1),
            "reg_lambda": Real(0.01, 10, log=True),
        }
        | _WEIGHTS
    },
    "random-forest": {"wide": _FOREST_GRID | _WEIGHTS},
    "forest": {"wide": _BAGGING},
    "bagged-trees": {"wide": _BAGGING},
    "knn": {"wide": {"n_neighbors": Integer(1, 50, log=True)}},
    "naive-bayes": {
        "wide": {"var_smoothing": Real(1e-12, 1, log=True), "alpha": Real(0.01, 10, log=True)}
    },
    "linear": {"wide": {"alpha": Real(1e-3, 1e4, log=True)} | _WEIGHTS},
    "dnn": {
        "wide": {"hidden": Choice([(128, 64), (256, 128, 64), (512, 256, 128), (1024, 768, 512)])}
        | _DROPOUT
        | _RATE
    },
    "cnn-1d": {"wide": _DROPOUT | _RATE},
    "elman": {"wide": {"units": Integer(16, 128, step=16)} | _RATE},
    "anfis": {"wide": {"rules": Integer(1, 32, log=True)} | _RATE},
    "gan": {"wide": {"learning_rate": Real(5e-5, 5e-3, log=True)}},
    "bnm-tgan": {"wide": _RATE},
}
OWN_NETWORK = "your own network"
_OWN_NETWORK_SPACES = {"wide": _RATE}


def built_in_space(detector: str, name: str | None, fixed: Mapping[str, Any]) -> Variables:
    """The variables of one of a detector's spaces, less the settings that are `fixed`."""
    spaces = _OWN_NETWORK_SPACES if detector == OWN_NETWORK else SPACES.get(detector, {})
    if name is not None and not spaces:
        raise InputError(f"{detector} has no built-in space. Pass a Space of its settings.")
    if name is not None and name not in spaces:
        raise unknown(f"{detector} space", name, spaces)
    free: Variables = {}
    for setting, variable in (spaces[name] if name else next(iter(spaces.values()), {})).items():
        parent, enabling = variable.when or ("", ())
        if setting not in fixed and (parent not in fixed or fixed[parent] in enabling):
            free[setting] = replace(variable, when=None) if parent in fixed else variable
    return free


def useful_poolings(genes: Mapping[str, Any], width: int) -> int:
    """A CNN's poolings, less those with no convolution to follow or no length left to halve."""
    return min(genes["pool_layers"], genes["conv_layers"], (width - 1).bit_length())
