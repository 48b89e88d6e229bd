"""How large a table may be. Each limit sits well above real use."""

from metaopt.core.errors import InputError

COLUMNS = 100_000
CATEGORIES = 100_000
CLASSES = 1_000
LINE_BYTES = 2**25
UNPACKED_BYTES = 2**36
# The most repetitive benchmark, KDD Cup 99, packs about 40 to 1.
PACKING_RATIO = 200
ANY_RATIO_BYTES = 2**28


def check_columns(name: str, count: int) -> None:
    if count > COLUMNS:
        raise InputError(
            f"{name} has {count:,} columns, and the limit is {COLUMNS:,}. "
            "Check that each row is on a line of its own; in JSON, that each is a record."
        )


def check_line(name: str, length: int) -> None:
    if length > LINE_BYTES:
        raise InputError(f"{name} has a line longer than the limit of {LINE_BYTES >> 20} MiB.")


def check_unpacked(name: str, unpacked: int, packed: int = UNPACKED_BYTES) -> None:
    if unpacked > UNPACKED_BYTES:
        raise InputError(
            f"{name} decompresses to more than the limit of {UNPACKED_BYTES >> 30} GiB. "
            "Use a part of it."
        )
    if unpacked > max(ANY_RATIO_BYTES, PACKING_RATIO * packed):
        raise InputError(
            f"{name} decompresses to over {ANY_RATIO_BYTES >> 20} MiB at more than "
            f"{PACKING_RATIO} times its size, which is the limit. "
            "If it is a real table, decompress it first."
        )
