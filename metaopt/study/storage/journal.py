"""The evaluations of one search in a store."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from metaopt.core import Record
from metaopt.study.storage.chunks import Chunk, unpack

if TYPE_CHECKING:
    from metaopt.study.storage.store import Store

OWN = ""
"""The name of a run's own search. A search that then tunes its detector has another name."""
# What the run scored under smaller limits, which it does not score again.
_EARLIER = "earlier"


class StoredJournal:
    """The evaluations of the search that has this name among a run's."""

    def __init__(self, store: "Store", run: int, search: str) -> None:
        self._store, self._run, self._search = store, run, search
        self._length = sum(chunk.length for chunk in store.chunks(run, search))

    def recorded(self) -> list[Record]:
        return self._records(self._search) if self._length else []

    def earlier(self) -> list[Record]:
        return self._records(_EARLIER) if self._search == OWN else []

    def append(self, records: Sequence[Record]) -> None:
        self._store.append(self._run, self._search, self._length, records)
        self._length += len(records)

    def continue_with(self, chunks: Sequence[Chunk]) -> None:
        """Store what another process has packed, in place of any records from there on."""
        if chunks and chunks[0].start <= self._length:
            self._store.set_chunks(self._run, self._search, chunks)
            self._length = chunks[-1].start + chunks[-1].length

    def keep_as_earlier(self) -> None:
        """Add what is recorded to what `earlier` gives."""
        earlier = StoredJournal(self._store, self._run, _EARLIER)
        earlier.append(list(_with_own_seconds(self.recorded())))

    def _records(self, search: str) -> list[Record]:
        with self._store.decoding():
            return unpack(self._store.chunks(self._run, search))


class ReadOnlyJournal:
    """Stored evaluations to replay. What a search adds to them is dropped."""

    def __init__(self, records: list[Record]) -> None:
        self._records = records

    def recorded(self) -> list[Record]:
        return self._records

    def append(self, records: Sequence[Record]) -> None:
        pass


def _with_own_seconds(records: list[Record]) -> Iterator[Record]:
    """The records that are no repeats, each with its share of its batch's seconds."""
    before = 0.0
    for now, batch in groupby(records, key=lambda record: record.seconds):
        new = [record for record in batch if not record.cached]
        yield from (record._replace(seconds=(now - before) / len(new)) for record in new)
        before = now
