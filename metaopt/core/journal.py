"""What the search loop writes down about each candidate, and reads back to resume."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from metaopt.core.evaluation import Evaluation


class Record(NamedTuple):
    """One candidate of a search, repeats included."""

    iteration: int
    seconds: float
    key: bytes
    cached: bool
    evaluation: Evaluation


class Journal(Protocol):
    """The records of one search, in order."""

    def recorded(self) -> list[Record]:
        """All that was appended before."""

    def append(self, records: Sequence[Record]) -> None:
        """Keep these after the others: all of them, or none."""
