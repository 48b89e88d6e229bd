"""Where runs execute on one machine: several side by side, or one with every core."""

from pathlib import Path
from typing import Any

from metaopt.core import Journal, Workers
from metaopt.core.workers import count_jobs
from metaopt.methods import Method
from metaopt.methods.base import Watch
from metaopt.study.arena import Arena


class Local:
    """Shares `jobs` cores among the runs. A lane is one run at a time."""

    def __init__(self, jobs: int | None) -> None:
        self.jobs = count_jobs(jobs)
        self._asked_for = jobs is not None
        self._every_core = Workers(self.jobs)

    def enter(self, arena: Arena) -> None:
        """Get ready for the runs on another arena."""

    def lanes(self, arena: Arena, searches: int, runs: int) -> int:
        """Whole runs side by side where there are enough, since a search pauses between batches."""
        if arena.problem.processes or not self._shares(arena) or 0 < searches < self.jobs:
            return 1
        return min(self.jobs, runs)

    def search(
        self, arena: Arena, method: Method, seed: int, journal: Journal, lanes: int, watch: Watch
    ) -> dict[str, Any]:
        workers = self._every_core if lanes == 1 and self._shares(arena) else Workers(1)
        return arena.search(method, seed, journal, workers, watch)

    def test(
        self,
        arena: Arena,
        outcome: dict[str, Any],
        detector: Any,
        seed: int,
        lanes: int,
        save: Path | None,
    ) -> dict[str, Any]:
        return arena.test(outcome, detector, seed, self.jobs // lanes, save)

    def close(self) -> None:
        self._every_core.close()

    def _shares(self, arena: Arena) -> bool:
        """A user's own function may not be safe in threads, so it gets them only on request."""
        return self._asked_for or arena.split is not None or arena.problem.processes
