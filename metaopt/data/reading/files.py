"""From paths to streams of bytes: folders, zip archives and gzip."""

import gzip
import io
import os
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any

from metaopt.core.errors import InputError
from metaopt.data.reading import limits

_NOT_A_TABLE = re.compile(
    r"(^|/)(\.|~\$|__MACOSX|readme|licen[cs]e|thumbs\.db|desktop\.ini)"
    r"|(^|/)(extract_files/|(fast|stats|suricata)\.log)"  # beside Zeek's and Suricata's flows
    r"|\.(md|rst|pdf|docx?|html?|png|jpe?g|svg|py|ipynb|sh|toml|ya?ml|names|md5|sha\d*|pcap(ng)?)$",
    re.IGNORECASE,
)
CONN_LOG = re.compile(r"(^|[/\\])conn\.([^/\\]*\.)?log")
_LOG = re.compile(r"\.(log|json)(\.gz|\.labeled)*$")
_SKIPPED = "Files skipped because they are hidden or are not tables of flows"
ZIP, _GZIP = b"PK\x03\x04", b"\x1f\x8b"


@dataclass(frozen=True)
class File:
    """One table on disk, perhaps compressed or inside an archive."""

    name: str
    stored: Callable[[], AbstractContextManager[IO[bytes]]]

    @contextmanager
    def open(self) -> Iterator[io.BufferedReader]:
        """The decompressed bytes. Damage met while they are read becomes one clear error."""
        with _as_input_errors(self.name), ExitStack() as stack:
            stream: Any = stack.enter_context(self.stored())
            if stream.peek(2).startswith(_GZIP):
                stream = stack.enter_context(io.BufferedReader(_Gunzip(stream, self.name)))
            yield stream


class _Gunzip(io.RawIOBase):
    """Decompresses within the limits. A gzip file does not declare its size reliably."""

    def __init__(self, packed: IO[bytes], name: str) -> None:
        self._packed, self._name = packed, name
        self._unpacked = gzip.GzipFile(fileobj=packed)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._unpacked.readinto(buffer)
        limits.check_unpacked(self._name, self._unpacked.tell(), self._packed.tell())
        return count


@contextmanager
def _as_input_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        raise InputError(
            f"{name} is truncated or damaged ({error}). Download or copy it again."
        ) from error
    except UnicodeError as error:
        raise InputError(f"{name} is not valid text ({error}). Check its --encoding.") from error
    except NotImplementedError as error:
        raise InputError(f"Cannot unpack {name}: {error}. Unpack it first.") from error
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from error


def find_files(paths: Iterable[str | os.PathLike[str]], notes: Counter[str]) -> list[File]:
    """The tables at these paths. A folder or an archive gives its own in order of name."""
    files: list[File] = []
    for path in (Path(each).expanduser() for each in paths):
        with _as_input_errors(str(path)):
            if path.is_dir():
                inside = [p.relative_to(path).as_posix() for p in path.rglob("*") if p.is_file()]
                found = find_files([path / name for name in _tables(path, inside, notes)], notes)
                files += _flow_logs(found, notes)
            elif path.is_file():
                found = _flow_logs(_members(path, notes), notes)
                files += found or [File(str(path), partial(_open_file, path))]
            elif path.exists():
                raise InputError(f"{path} is a pipe or a device. Save the data to a file first.")
            else:
                raise InputError(f"The file {path} does not exist.")
    return files


def stem(name: str) -> str:
    """A file's name without its folder and the endings that say how it is stored."""
    endings = (
        r"(\.(gz|zip|csv|tsv|txt|log|jsonl?|xml|arff|xlsx|parquet|mat|libsvm|binetflow|pcap))+$"
    )
    return re.sub(endings, "", PurePath(name).name, flags=re.IGNORECASE)


def check_archive(name: str, archive: zipfile.ZipFile) -> None:
    """Refuse an archive by the sizes it declares, past which `zipfile` never reads."""
    members = archive.infolist()
    limits.check_unpacked(
        name, sum(each.file_size for each in members), sum(each.compress_size for each in members)
    )
    if any(each.flag_bits & 1 for each in members):
        raise InputError(f"{name} is protected by a password. Unpack it first.")


def _tables(container: Path, names: list[str], notes: Counter[str]) -> list[str]:
    tables = sorted(name for name in names if not _NOT_A_TABLE.search(name))
    if not tables:
        raise InputError(f"{container} holds no data files.")
    notes[_SKIPPED] += len(names) - len(tables)
    return tables


def _flow_logs(files: list[File], notes: Counter[str]) -> list[File]:
    """Beside a conn.log, no other log: Zeek writes dozens, and none of them holds flows."""

    def holds_flows(file: File) -> bool:
        with file.open() as stream:
            head = stream.read(2**12)
        return bool(CONN_LOG.search(file.name)) or (b"conn_state" in head and b"id.orig_h" in head)

    logs = [file for file in files if _LOG.search(file.name)]
    others = {file for file in logs if not holds_flows(file)}
    if len(others) == len(logs):
        return files
    notes[_SKIPPED] += len(others)
    return [file for file in files if file not in others]


def _members(path: Path, notes: Counter[str]) -> list[File]:
    """The tables in a zip archive. Empty for any other file, and for a workbook."""
    with path.open("rb") as stream:
        if stream.read(4) != ZIP:
            return []
    with zipfile.ZipFile(path) as archive:
        check_archive(str(path), archive)
        names = [each.filename for each in archive.infolist() if not each.is_dir()]
    if "[Content_Types].xml" in names or "mimetype" in names:
        return []
    return [
        File(f"{path}/{name}", partial(_open_member, path, name))
        for name in _tables(path, names, notes)
    ]


def _open_file(path: Path) -> IO[bytes]:
    return path.open("rb")


@contextmanager
def _open_member(path: Path, name: str) -> Iterator[IO[bytes]]:
    with zipfile.ZipFile(path) as archive, archive.open(name) as member:
        yield member
