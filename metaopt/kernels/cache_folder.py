"""A place for the compiled kernels where neither the package nor the home folder can be written."""

import tempfile
from pathlib import Path

import numba


def ensure_cache_folder() -> None:
    """Numba tries NUMBA_CACHE_DIR, the package and the user's cache folder, and then raises."""
    try:
        numba.njit(cache=True)(ensure_cache_folder)
    except RuntimeError:
        numba.config.CACHE_DIR = _private_folder()


def _private_folder() -> str:
    """A lasting folder if it is this user's alone, since Numba runs whatever it finds there."""
    fresh = Path(tempfile.mkdtemp(prefix="metaopt-kernels-"))
    mine = fresh.stat()
    lasting = fresh.with_name(f"metaopt-kernels-{mine.st_uid}")
    lasting.mkdir(mode=0o700, exist_ok=True)
    found = lasting.lstat()
    if (found.st_uid, found.st_mode) != (mine.st_uid, mine.st_mode):
        return str(fresh)
    fresh.rmdir()
    return str(lasting)
