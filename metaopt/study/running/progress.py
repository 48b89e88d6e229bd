"""Shows how far the work is, on stderr: a bar on a terminal or in a notebook, else plain lines."""

import math
import time
from collections.abc import Callable
from datetime import timedelta
from importlib.util import find_spec
from typing import TYPE_CHECKING, Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from metaopt.core import Search

if TYPE_CHECKING:
    from metaopt.study.running.runner import StudyProgress

_LINE_SECONDS = 15


class ProgressDisplay:
    def __init__(self, enabled: bool = True) -> None:
        console = Console(stderr=True)
        self._enabled = enabled
        # In a notebook, rich draws its bar with ipywidgets.
        can_draw = find_spec("ipywidgets") if console.is_jupyter else console.is_interactive
        self._live = enabled and bool(can_draw)
        self._bar = Progress(
            BarColumn(),
            TaskProgressColumn(),
            TextColumn("{task.description}", markup=False),
            console=console,
            transient=True,
            redirect_stdout=False,
            disable=not self._live,
        )
        self._task = self._bar.add_task("preparing", total=1.0)
        self._first: tuple[float, float] | None = None
        self._said = time.monotonic()

    def __call__(self, state: "StudyProgress") -> None:
        running = ", ".join(f"{key.method} (seed {key.seed})" for key in state.running[:2])
        self._show(state.share, f"{state.finished} of {state.runs} runs", running)

    def following(self, callback: Callable[[Search], None] | None) -> Callable[[Search], None]:
        """A callback that shows one search, and also calls the user's."""

        def show(search: Search) -> None:
            if callback:
                callback(search)
            run, best = search.run, f"best {search.best_fitness:.6g}"
            counted = run.progress if run.budget or run.max_iterations else 0
            share = min(max(counted, search.seconds / (search.timeout or math.inf)), 1)
            self._show(share, f"{run.evaluations:,} evaluations", best)
            if search.done:  # the bar goes, and this line stays
                self._print(f"{run.evaluations:,} evaluations: {best} ({search.stopped_by})")

        return show

    def _show(self, share: float, text: str, detail: str) -> None:
        now = time.monotonic()
        since, first = self._first = self._first or (now, share)
        if 1 > share > first + 0.01 and now > since + 1:
            left = (now - since) * (1 - share) / (share - first)
            text += f", about {timedelta(seconds=round(left))} left"
        text += f": {detail}" * bool(detail)
        if self._live:
            self._bar.update(self._task, completed=share, description=text)
        elif self._enabled and now - self._said > _LINE_SECONDS:
            self._said = now
            self._print(f"{share:4.0%} {text}")

    def _print(self, line: str) -> None:
        self._bar.console.print(line, markup=False, highlight=False, soft_wrap=True)

    def __enter__(self) -> Self:
        if self._live:
            self._bar.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._live:
            self._bar.stop()
