"""metaopt inside Optuna: solvers as samplers, problems as objectives, and results as studies."""

from metaopt.integrations.optuna.objective import Objective
from metaopt.integrations.optuna.sampler import Sampler
from metaopt.integrations.optuna.studies import from_study, to_study
from metaopt.solvers.bridges.optuna import Optuna

__all__ = ["Objective", "Optuna", "Sampler", "from_study", "to_study"]
