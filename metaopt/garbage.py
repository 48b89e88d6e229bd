"""The garbage collector in the processes that metaopt owns. It loads before any library."""

import gc


def collect_less_often() -> None:
    """By default, collecting takes 0.5 s of the imports and a tenth of a small search."""
    gc.set_threshold(30_000)
