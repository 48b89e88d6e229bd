"""Reading, checking, splitting and preparing tables of traffic."""

from typing import TYPE_CHECKING

from metaopt.core.lazy import lazy_attributes

if TYPE_CHECKING:
    from metaopt.data.audit import Audit
    from metaopt.data.dataset import Dataset
    from metaopt.data.encoding import Encoder, as_frame
    from metaopt.data.folding import folds, resolve_folds
    from metaopt.data.known import KNOWN
    from metaopt.data.loading import load, load_pair
    from metaopt.data.preprocessing import STEPS, Preparation
    from metaopt.data.sampling import sample, sample_rows
    from metaopt.data.splitting import Split, given, holdout, outer_folds
    from metaopt.data.streaming import Chunk, stream
    from metaopt.data.synthetic import synthetic_traffic

_HOMES = {
    "Audit": "audit",
    "Chunk": "streaming",
    "Dataset": "dataset",
    "Encoder": "encoding",
    "KNOWN": "known",
    "Preparation": "preprocessing",
    "STEPS": "preprocessing",
    "Split": "splitting",
    "as_frame": "encoding",
    "folds": "folding",
    "given": "splitting",
    "holdout": "splitting",
    "load": "loading",
    "load_pair": "loading",
    "outer_folds": "splitting",
    "resolve_folds": "folding",
    "sample": "sampling",
    "sample_rows": "sampling",
    "stream": "streaming",
    "synthetic_traffic": "synthetic",
}
__all__ = [
    "KNOWN",
    "STEPS",
    "Audit",
    "Chunk",
    "Dataset",
    "Encoder",
    "Preparation",
    "Split",
    "as_frame",
    "folds",
    "given",
    "holdout",
    "load",
    "load_pair",
    "outer_folds",
    "resolve_folds",
    "sample",
    "sample_rows",
    "stream",
    "synthetic_traffic",
]
__getattr__ = lazy_attributes(__name__, _HOMES)
