"""Names of columns and classes, compared loosely; and lists and counts for messages."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

from metaopt.core.errors import unknown

UNNAMED = "Unnamed: "  # and its position: the name of a column whose heading is blank
_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f\u200b\ufeff]|ï»¿")
_WORD = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[^\W\d_A-Z]+\d*|\d+")


def tidy(text: object) -> str:
    """The text without padding, doubled spaces and invisible characters."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", str(text))).split())


@lru_cache(2**17)
def key(name: str) -> str:
    """A name without case and punctuation, the same for `Flow Bytes/s` and `flow_bytes_s`."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


@lru_cache(2**17)
def words(name: str) -> tuple[str, ...]:
    """The lower-case words of a name in snake case, camel case or prose."""
    return tuple(map(str.lower, _WORD.findall(name)))


def column_names(header: Iterable[object]) -> list[str]:
    """Tidy and distinct names. Blank and repeated ones are numbered as pandas numbers them."""
    names: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for position, cell in enumerate(header):
        name = stem = tidy(cell) or f"{UNNAMED}{position}"
        while name in names:
            repeats[stem] += 1
            name = f"{stem}.{repeats[stem]}"
        names[name] = None
    return list(names)


def match(
    wanted: Iterable[str], available: Iterable[str], alias: Callable[[str], str] = key
) -> dict[str, str]:
    """For each wanted name that is available, its spelling there, or else its `alias`."""
    wanted, free = list(wanted), dict.fromkeys(available)
    found = {name: name for name in wanted if name in free}
    for same in (key, alias):
        if len(found) < len(wanted):
            taken = set(found.values())
            by_key = {same(name): name for name in reversed(free) if name not in taken}
            for name in wanted:
                if name not in found and same(name) and same(name) in by_key:
                    found[name] = by_key.pop(same(name))
    return {name: found[name] for name in wanted if name in found}


def fits(name: str, patterns: Sequence[str]) -> bool:
    """Whether a name is among the patterns, in which a * stands for any text."""
    return bool(patterns and _expression(tuple(patterns)).fullmatch(key(name)))


@lru_cache
def _expression(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(".*".join(map(key, each.split("*"))) for each in patterns))


def resolve(given: Iterable[str], available: Sequence[str], kind: str) -> list[str]:
    """The available spelling of each name that a user gave, or an error with the nearest."""
    found = []
    for name in given:
        spelling = match([name], available)
        if not spelling:
            raise unknown(kind, name, available)
        found.append(spelling[name])
    return found


def listed(items: Iterable[str], most: int = 12, noun: str = "") -> str:
    """The first few items, and how many more there are."""
    items = list(items)
    more = f" and {len(items) - most:,} more {noun}".rstrip() if len(items) > most else ""
    return ", ".join(items[:most]) + more


def listing(names: Iterable[object], most: int = 12) -> str:
    """The first few names, quoted, for a message."""
    return listed((repr(str(name)[:60]) for name in names), most)


def count_of(n: int, total: int, noun: str = "rows") -> str:
    """Such as "12 of 1,000 rows (1.2%)"."""
    share = n / max(total, 1)
    shown = "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}"
    return f"{n:,} of {total:,} {noun} ({shown})"
