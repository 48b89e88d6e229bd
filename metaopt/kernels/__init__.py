"""The Numba code: serial kernels that release the GIL and are cached on disk."""

from metaopt.kernels.cache_folder import ensure_cache_folder

ensure_cache_folder()
