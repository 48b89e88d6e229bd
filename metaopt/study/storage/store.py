"""One SQLite file with a study's settings, every evaluation and every finished run."""

import contextlib
import json
import sqlite3
import textwrap
import threading
import time
import zlib
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from metaopt.core import InputError, Record
from metaopt.methods import RunRecord
from metaopt.study.folder import DETECTOR_FILE, STORE_FILE
from metaopt.study.results import RunKey
from metaopt.study.storage.checksum import is_intact, remove_checksum, write_checksum
from metaopt.study.storage.chunks import Chunk, pack
from metaopt.study.storage.journal import OWN, StoredJournal
from metaopt.study.storage.migration import records_of_format_1, upgraded

FORMAT = 2
_APPLICATION_ID = int.from_bytes(b"mopt")
# Writes gather in one transaction for this long, which bounds what a crash loses.
_COMMIT_SECONDS = 1.0

_DAMAGED = "The file is damaged; restore it, or use another folder."
_TRY_AGAIN = (
    "What was stored is safe. Make room in the folder or let it be written to, "
    "and run the same command again."
)
_OUTSIDE_CAUSES = tuple(
    f"SQLITE_{name}" for name in ("FULL", "IOERR", "READONLY", "CANTOPEN", "PERM", "BUSY", "NOMEM")
)

_EVALUATIONS = """CREATE TABLE evaluations (
    run INTEGER, search TEXT, start INTEGER, length INTEGER,
    iteration BLOB, seconds BLOB, fitness BLOB, status BLOB, cached BLOB,
    candidates BLOB, objectives BLOB, stages BLOB, hints BLOB, errors TEXT,
    PRIMARY KEY (run, search, start)
)"""
_ADD_CHUNK = f"REPLACE INTO evaluations VALUES (?, ?{', ?' * len(Chunk._fields)})"
_SCHEMA = f"""
BEGIN;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT};
CREATE TABLE facts (name TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE runs (
    id INTEGER PRIMARY KEY, dataset TEXT, method TEXT, seed INTEGER, outcome TEXT,
    UNIQUE (dataset, method, seed)
);
CREATE TABLE tests (run INTEGER, detector TEXT, figures TEXT, PRIMARY KEY (run, detector));
{_EVALUATIONS};
COMMIT;
"""


class StoreError(InputError):
    """The store cannot be read or written, or results cannot reach it. No method is at fault."""


class Store:
    """A study's store in `folder`, or in memory. It has one writer, whose threads share it."""

    def __init__(self, folder: str | Path | None = None, *, write: bool = True) -> None:
        self.path = None if folder is None else Path(folder) / STORE_FILE
        self.detector_path = None if folder is None else Path(folder) / DETECTOR_FILE
        self._writes, self._format = write, FORMAT
        self._lock = threading.RLock()
        self._committed = time.monotonic()
        self._failure: StoreError | None = None
        self._appended: dict[tuple[int, str], tuple[int, list[Record]]] = {}
        self._resources = contextlib.ExitStack()
        try:
            self._open(write)
        except BaseException:
            self._resources.close()
            raise

    def fact(self, name: str, default: Any = None) -> Any:
        """What the store says of the whole study, such as its "identity" or its "settings"."""
        return self._facts(name).get(name, default)

    def set_facts(self, **facts: Any) -> None:
        self._upgrade()
        rows = [(name, json.dumps(value)) for name, value in facts.items()]
        self._write("REPLACE INTO facts VALUES (?, ?)", rows)
        self.commit()

    def _upgrade(self) -> None:
        """Rewrite a store of format 1 as format 2: all of it, or nothing."""
        if self._format == FORMAT:
            return
        facts = [(name, json.dumps(value)) for name, value in self._facts().items()]
        self.commit()
        with self._guarded(), self._db:
            self._db.execute("BEGIN")
            self._db.executemany("REPLACE INTO facts VALUES (?, ?)", facts)
            runs = [(run, self.chunks(run, OWN)) for (run,) in self.query("SELECT id FROM runs")]
            self._db.execute("DROP TABLE evaluations")
            self._db.execute(_EVALUATIONS)
            self._db.executemany(_ADD_CHUNK, [(run, OWN, *c) for run, own in runs for c in own])
            self._db.execute(f"PRAGMA user_version = {FORMAT}")
        self._format = FORMAT

    def _facts(self, name: str | None = None) -> dict[str, Any]:
        """The facts, at least that of this name, as the newest format has them."""
        rows = self.query("SELECT name, json FROM facts")
        with self.decoding():
            if self._format < FORMAT:
                return upgraded({key: json.loads(text) for key, text in rows})
            return {key: json.loads(text) for key, text in rows if name in (None, key)}

    def run_keys(self, *, begun: bool = False) -> list[RunKey]:
        """The runs that have a record; with `begun`, also those that are under way."""
        rows = self.query(
            "SELECT dataset, method, seed FROM runs WHERE ? OR outcome NOT NULL", begun
        )
        return [RunKey(*row) for row in rows]

    def run_id(self, key: RunKey) -> int:
        """The number of a run, which is added if it is new."""
        find = "SELECT id FROM runs WHERE dataset = ? AND method = ? AND seed = ?"
        with self._lock:
            while not (found := self.query(find, *key)):
                self._write("INSERT INTO runs VALUES (NULL, ?, ?, ?, NULL)", [key])
            return found[0][0]

    def records(self) -> dict[RunKey, RunRecord]:
        rows = self.query("SELECT dataset, method, seed, outcome FROM runs WHERE outcome NOT NULL")
        with self.decoding():
            return {RunKey(*row[:3]): RunRecord.from_json(json.loads(row[3])) for row in rows}

    def set_record(self, key: RunKey, record: RunRecord) -> None:
        row = (json.dumps(record.to_json()), self.run_id(key))
        self._write("UPDATE runs SET outcome = ? WHERE id = ?", [row])

    def tests(self) -> dict[RunKey, dict[str, dict[str, Any]]]:
        """The test metrics of each run, by detector."""
        tests: dict[RunKey, dict[str, Any]] = {}
        for *key, detector, metrics in self.query(
            "SELECT dataset, method, seed, detector, figures FROM tests JOIN runs ON run = id"
        ):
            with self.decoding():
                tests.setdefault(RunKey(*key), {})[detector] = json.loads(metrics)
        return tests

    def set_test(self, key: RunKey, detector: str, metrics: dict[str, Any]) -> None:
        row = (self.run_id(key), detector, json.dumps(metrics))
        self._write("INSERT OR REPLACE INTO tests VALUES (?, ?, ?)", [row])

    def note_failed_refit(self, dataset: str, detector: str) -> None:
        """A detector whose refit has failed may be mended or replaced in this store."""
        with self._lock:
            self.set_facts(failed_refits=[*self.fact("failed_refits", []), [dataset, detector]])

    def forget_detector(self) -> None:
        """Delete the saved detector, before the results that describe it change."""
        if self.detector_path:
            self.detector_path.unlink(missing_ok=True)

    def discard(self, methods: Collection[str], detectors: Collection[tuple[str, str]]) -> None:
        """Delete every run of these methods, and the tests of these (data set, detector) pairs."""
        self._upgrade()
        labels = [(method,) for method in methods]
        for table in ("evaluations", "tests"):
            runs = "SELECT id FROM runs WHERE method = ?"
            self._write(f"DELETE FROM {table} WHERE run IN ({runs})", labels)
        self._write("DELETE FROM runs WHERE method = ?", labels)
        if detectors:
            self.forget_detector()
            runs = "SELECT id FROM runs WHERE dataset = ?"
            self._write(f"DELETE FROM tests WHERE run IN ({runs}) AND detector = ?", [*detectors])
            failed = [each for each in self.fact("failed_refits") if tuple(each) not in detectors]
            self.set_facts(failed_refits=failed)

    def start_again(self, keys: Collection[RunKey]) -> None:
        """Empty these runs for other limits. What they scored stays, as their `earlier` records."""
        self._upgrade()
        self.forget_detector()
        for key in keys:
            run = self.run_id(key)
            # In this order, a kill between any two steps loses no evaluation.
            self.journal(key).keep_as_earlier()
            self._write("DELETE FROM tests WHERE run = ?", [(run,)])
            self._write("UPDATE runs SET outcome = NULL WHERE id = ?", [(run,)])
            self._write("DELETE FROM evaluations WHERE run = ? AND search = ?", [(run, OWN)])

    def copy_run(self, source: "Store", key: RunKey) -> None:
        """Take a run from another store, with its evaluations and tests."""
        theirs, run = source.run_id(key), self.run_id(key)
        [(outcome,)] = source.query("SELECT outcome FROM runs WHERE id = ?", theirs)
        self._write("UPDATE runs SET outcome = ? WHERE id = ?", [(outcome, run)])
        tests = source.query("SELECT ?, detector, figures FROM tests WHERE run = ?", run, theirs)
        self._write("INSERT INTO tests VALUES (?, ?, ?)", tests)
        for search in source._searches(theirs):
            self._write(_ADD_CHUNK, [(run, search, *c) for c in source.chunks(theirs, search)])

    def _searches(self, run: int) -> list[str]:
        sql = "SELECT DISTINCT search FROM evaluations WHERE run = ?"
        return [OWN] if self._format < FORMAT else [name for (name,) in self.query(sql, run)]

    def journal(self, key: RunKey, search: str = OWN) -> StoredJournal:
        return StoredJournal(self, self.run_id(key), search)

    def chunks(self, run: int, search: str) -> list[Chunk]:
        """The evaluations of one of a run's searches."""
        if self._format < FORMAT:
            with self.decoding():
                return pack(records_of_format_1(self.query, run), 0) if search == OWN else []
        with self._lock:
            self._write_appended((run, search))
            sql = "SELECT * FROM evaluations WHERE run = ? AND search = ? ORDER BY start"
            return [Chunk(*row[2:]) for row in self.query(sql, run, search)]

    def set_chunks(self, run: int, search: str, chunks: Sequence[Chunk]) -> None:
        """Store these in place of all that a search has from their start on."""
        with self._lock:
            later = "DELETE FROM evaluations WHERE run = ? AND search = ? AND start > ?"
            self._write(later, [(run, search, chunks[0].start)], hold=True)
            self._write(_ADD_CHUNK, [(run, search, *each) for each in chunks])

    def append(self, run: int, search: str, start: int, records: Sequence[Record]) -> None:
        """Records gather until the next commit, so that many share a row."""
        with self._lock:
            if self._failure:
                raise self._failure
            self._appended.setdefault((run, search), (start, []))[1].extend(records)
            self.commit_if_due()

    def _write_appended(self, key: tuple[int, str]) -> None:
        if key in self._appended:
            start, records = self._appended[key]
            self._write(_ADD_CHUNK, [(*key, *each) for each in pack(records, start)], hold=True)
            del self._appended[key]

    def query(self, sql: str, *parameters: Any) -> list[Any]:
        with self._guarded():
            return self._db.execute(sql, parameters).fetchall()

    @contextlib.contextmanager
    def decoding(self) -> Iterator[None]:
        """Around code that reads stored values: one that it cannot make sense of is damaged."""
        try:
            yield
        except InputError:
            raise
        except (ValueError, TypeError, LookupError, AttributeError, zlib.error) as error:
            raise self._fail(f"{type(error).__name__}: {error}", _DAMAGED) from error

    def commit(self) -> None:
        with self._guarded():
            for key in list(self._appended):
                self._write_appended(key)
            self._db.commit()
            self._committed = time.monotonic()

    def commit_if_due(self) -> None:
        if time.monotonic() - self._committed > _COMMIT_SECONDS:
            self.commit()

    def close(self) -> None:
        with self._lock, self._resources:
            if not self._failure:
                self.commit()
                self._failure = StoreError("The store is closed.")
                if self.path and self._writes:
                    self._db.close()
                    write_checksum(self.path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _open(self, write: bool) -> None:
        if self.path and self.path.parent.is_file():
            raise StoreError(f"{self.path.parent} is a file. Give a folder.")
        if self.path and not write and not self.path.is_file():
            raise StoreError(f"{self.path.parent} holds no study: it has no {STORE_FILE}.")
        with self._guarded():
            if self.path and write:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                try:
                    self._resources.enter_context(FileLock(f"{self.path}.lock", timeout=0))
                except Timeout:
                    raise StoreError(
                        f"Another process is writing to {self.path.parent}. "
                        "Wait for it, or use another folder."
                    ) from None
            intact = is_intact(self.path) if self.path else True
            self._db = sqlite3.connect(self.path or ":memory:", 60, check_same_thread=False)
            self._resources.callback(self._db.close)
            if write and not self.query("SELECT name FROM sqlite_master"):
                self._db.executescript(_SCHEMA)
                intact = True  # whatever an earlier store's checksum says
        if self.query("PRAGMA application_id")[0][0] != _APPLICATION_ID:
            raise StoreError(f"{self.path} is not a metaopt store. Use another folder.")
        self._format = self.query("PRAGMA user_version")[0][0]
        if self._format > FORMAT:
            raise StoreError(
                f"{self.path} has format {self._format}, and this metaopt reads up to {FORMAT}. "
                "Upgrade metaopt."
            )
        if intact is False:
            override = f"To read it as it is, delete {STORE_FILE}.checksum."
            raise self._fail("it does not match its checksum", f"{_DAMAGED} {override}")
        if intact is None and self.query("PRAGMA integrity_check(1)") != [("ok",)]:
            raise self._fail("its pages do not fit together", _DAMAGED)
        if self.path and write:
            with self._guarded():
                remove_checksum(self.path)

    def _write(self, sql: str, rows: Sequence[Sequence[Any]], *, hold: bool = False) -> None:
        """With `hold`, the transaction stays open for what belongs with this."""
        with self._guarded():
            if not self._db.in_transaction:
                self._db.execute("BEGIN")
            self._db.execute("SAVEPOINT whole")
            try:
                self._db.executemany(sql, rows)
            except KeyboardInterrupt:
                self._db.execute("ROLLBACK TO whole")
                raise
            self._db.execute("RELEASE whole")
            if not hold:
                self.commit_if_due()

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        """After one failed write nothing more is written, so a journal never has a gap."""
        with self._lock:
            if self._failure:
                raise self._failure
            try:
                yield
            except OSError as error:
                raise self._fail(error.strerror or str(error), _TRY_AGAIN) from error
            except (sqlite3.Error, UnicodeDecodeError) as error:
                outside = getattr(error, "sqlite_errorname", "").startswith(_OUTSIDE_CAUSES)
                raise self._fail(str(error), _TRY_AGAIN if outside else _DAMAGED) from error

    def _fail(self, cause: str, advice: str) -> StoreError:
        self._failure = StoreError(
            f"Cannot use {self.path}: {textwrap.shorten(cause, 100)}. {advice}"
        )
        return self._failure
