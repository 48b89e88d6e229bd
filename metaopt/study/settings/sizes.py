"""One study file at several sizes: any value may be a table with a value for each size."""

from typing import Any

from metaopt.core import InputError, unknown


def at_size(values: dict[str, Any], size: str | None) -> dict[str, Any]:
    """A file's settings at one of its `sizes`; by default the first."""
    values = dict(values)
    sizes = values.pop("sizes", [])
    if not (isinstance(sizes, list) and all(isinstance(each, str) for each in sizes)):
        raise InputError(f'sizes lists names, such as ["standard", "full"], not {sizes!r}.')
    if not sizes:
        if size is not None:
            raise InputError("It has no sizes. Leave out --size.")
        return values
    if size not in (None, *sizes):
        raise unknown("size", size, sizes)
    return _chosen(values, sizes, size or sizes[0])


def _chosen(value: Any, sizes: list[str], size: str) -> Any:
    """None stands for a value that this size lacks, or a table that only other `sizes` have."""
    if isinstance(value, list):
        return [each for part in value if (each := _chosen(part, sizes, size)) is not None]
    if not isinstance(value, dict):
        return value
    if value.keys() & sizes:
        for key in value.keys() - {*sizes, "other"}:
            raise unknown("size", key, [*sizes, "other"])
        return _chosen(value.get(size, value.get("other")), sizes, size)
    only = value.get("sizes", sizes)
    only = only if isinstance(only, list) else [only]
    for name in only:
        if name not in sizes:
            raise unknown("size", name, sizes)
    if size not in only:
        return None
    parts = {key: _chosen(part, sizes, size) for key, part in value.items() if key != "sizes"}
    return {key: part for key, part in parts.items() if part is not None}
