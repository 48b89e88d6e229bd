"""A checksum beside a closed store, since SQLite does not notice damage within a value."""

import contextlib
import hashlib
from pathlib import Path

from metaopt.core.files import replace_file


def seal(store: Path) -> None:
    with contextlib.suppress(OSError):  # a store without a seal is still a store
        replace_file(_seal_of(store), " ".join(_state(store)).encode())


def unseal(store: Path) -> None:
    _seal_of(store).unlink(missing_ok=True)


def is_intact(store: Path) -> bool | None:
    """None where nothing says: there is no seal, or SQLite has changed the file since."""
    if not _seal_of(store).exists():
        return None
    try:
        version, digest = _state(store)
        sealed = _seal_of(store).read_text("ascii", errors="replace").split()
    except OSError:
        return None
    return sealed[1:] == [digest] if sealed[:1] == [version] else None


def _state(store: Path) -> tuple[str, str]:
    """The header's counts of transactions and of pages, and a digest of the whole file."""
    with store.open("rb") as file:
        version = file.read(32)[24:].hex()
        file.seek(0)
        return version, hashlib.file_digest(file, "sha256").hexdigest()


def _seal_of(store: Path) -> Path:
    return store.with_name(f"{store.name}.checksum")
