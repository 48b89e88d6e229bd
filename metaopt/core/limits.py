"""The limits of a search, and the budget that they imply."""

from numbers import Real

from metaopt.core.errors import InputError, checked_count

DEFAULT_BUDGET = 1500


def check_limits(budget: int | None, iterations: int | None, timeout: float | None) -> int | None:
    """Refuse limits under which no search can run. Gives the budget: with no limit, the default."""
    for name, limit in (("budget", budget), ("iterations", iterations)):
        if limit is not None:
            checked_count(name, limit, 1)
    if timeout is not None and not (isinstance(timeout, Real) and float(timeout) > 0):
        raise InputError(f"The timeout must be above 0 seconds, not {timeout!r}.")
    return budget if budget or iterations or timeout else DEFAULT_BUDGET


def planned_budget(budget: int | None, iterations: int | None, population: int) -> int:
    """The evaluations that these limits allow, at one for each agent in each iteration."""
    by_iterations = iterations and (iterations + 1) * population
    return min(filter(None, (budget, by_iterations)), default=DEFAULT_BUDGET)
