"""PCA-GWO: a grey wolf search among principal components."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from metaopt.core import InputError, Solver, make_solver
from metaopt.data import Preparation
from metaopt.filters import PCA
from metaopt.methods.base import SIZE_LIMITS, Method, RunRecord, Task, record_of_search


@dataclass(frozen=True)
class PcaGwo(Method):
    """Binary grey wolf search among the principal components, which still need every column.

    PCA is fitted once, on all training rows, so that a bit means one component in every fold and
    in the final detector. It leaves out banned columns, and limits on the size count components.

    Parameters
    ----------
    k : int, optional
        The components to choose from; by default those that explain 95% of the variance.
    """

    direct: ClassVar[bool] = False
    makes_components: ClassVar[bool] = True
    reads = SIZE_LIMITS

    population: int = 30
    k: int | None = None

    def __post_init__(self) -> None:
        self._solver()  # refuses a wrong setting before any work

    def run(self, task: Task) -> RunRecord:
        problem, mask = task.problem, task.problem.space.mask
        X = task.allowed_columns
        preparation = Preparation(problem.preprocess, task.seed)
        prepared = preparation.fit_resample(X, problem.y)
        pca = PCA(k=self.k, random_state=task.seed).fit(*prepared)
        if self.k is None and pca.n_components_ < mask.least:
            pca.set_params(k=mask.least).fit(*prepared)
        if pca.n_components_ < mask.least:
            raise InputError(
                f"pca-gwo has {pca.n_components_} components, but at least {mask.least} are wanted."
            )
        components = problem.on_components(
            pca.transform(preparation.transform(X)),
            problem.y,
            problem.inner_folds,
            min_features=mask.least,
            max_features=mask.most,
        )
        result = task.search(self._solver(), components)
        kept = np.flatnonzero(result.best).tolist()
        record = record_of_search(components, result)
        record.features, record.components = list(X.columns), len(kept)
        # A count, not a share of the variance: a fit on fewer rows must have these positions too.
        record.extractor = f"pca(k={pca.n_components_}, keep={kept}, random_state={task.seed})"
        record.notes += pca.notes_
        return record

    def identity(self) -> str:
        return f"{super().identity()} {self._solver()}"

    def _solver(self) -> Solver:
        return make_solver("gwo", population=self.population)
