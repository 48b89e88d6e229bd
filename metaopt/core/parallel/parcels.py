"""What is sent to a worker process once, for many calls."""

import io
import marshal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from types import CodeType
from typing import Any

import cloudpickle

from metaopt.core.own_code import own_modules

_registering = threading.Lock()


class Parcel:
    """What a process needs for many calls. It keeps `build(*parts)`, and passes that to each.

    Attributes
    ----------
    refusal : str
        Why no process can have it, once that is known.
    """

    def __init__(self, build: Callable[..., Any], *parts: Any) -> None:
        self._contents, self.refusal = (build, parts), ""

    @cached_property
    def pickled(self) -> bytes:
        return self.pickle()

    def pickle(self) -> bytes:
        _Pickler(file := io.BytesIO()).dump(self._contents)
        return file.getvalue()


class SnapshotParcel(Parcel):
    """For work that this process shares in, so that all must run the same version of the code."""

    def pickle(self) -> bytes:
        try:
            with own_code_by_value():
                return super().pickle()
        except Exception:  # a module holds what cannot travel, so it is imported after all
            return super().pickle()


@contextmanager
def own_code_by_value() -> Iterator[None]:
    """Pickle the user's modules as they are now. An import would miss what has changed since."""
    with _registering, ExitStack() as stack:
        known = cloudpickle.list_registry_pickle_by_value()
        for module in own_modules():
            if module.__name__ not in known:
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        yield


class _Pickler(cloudpickle.Pickler):
    """Keeps the file names of the user's code, which cloudpickle drops, for error messages."""

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, CodeType):
            return marshal.loads, (marshal.dumps(thing),)
        return super().reducer_override(thing)
