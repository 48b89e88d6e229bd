"""One column as read, and the rule that makes it numbers or categories."""

from collections import Counter
from collections.abc import Callable
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from metaopt.core.errors import InputError
from metaopt.data.names import tidy
from metaopt.data.reading import limits
from metaopt.data.reading.categories import from_names
from metaopt.data.reading.numbers import (
    AMBIGUOUS,
    NUMBER_LIKE,
    canonical,
    decimal_mark,
    matches,
    parse_numbers,
    parse_plain_numbers,
)

Kind = Literal["number", "category"]
_TRUTH = {"true": 1.0, "t": 1.0, "false": 0.0, "f": 0.0}
# `NA`, `None` and `-` can be real categories, so they are missing only among numbers.
_NO_CATEGORY = ("", "?", "nan", "NaN")
_FEW_VALUES = 20


class RawColumn:
    """Collects cells block by block: as floats while they are plain numbers, or else as text."""

    def __init__(self, name: str, locate: Callable[[int], str], verbatim: bool = False) -> None:
        self.name = name
        self.length = 0
        self.declared_category = self._quoted = False
        self._locate = locate
        self._verbatim = verbatim
        # One growing buffer, since joining the blocks at the end would double the memory.
        self._floats = bytearray()
        self._stored_as = np.dtype(np.float64)  # until `narrowed` makes them integers in place
        self._runs: list[int | pa.Array] = []  # a count of floats, or text
        self._decimals: set[str | None] = set()

    def append(self, cells: pa.Array, decimal: str | None, quoted: bool = False) -> None:
        if not len(cells):
            return
        self._quoted |= quoted
        floats = None
        if pa.types.is_dictionary(cells.type):
            self.declared_category = True
        elif not self._verbatim and pa.types.is_string(cells.type):
            # Once a column holds text, its numbers would only be turned back into text.
            floats = None if decimal in self._decimals else parse_plain_numbers(cells, decimal)
        elif not self._verbatim:
            floats = np.ascontiguousarray(cells.to_numpy(zero_copy_only=False), np.float64)
        if floats is None:
            self._runs.append(cells.cast(pa.string()))
            self._decimals.add(decimal)
        else:
            self._runs.append(len(floats))
            self._floats += floats.data
        self.length += len(cells)

    def restrict(self, rows: np.ndarray) -> None:
        """Keep these rows only."""
        if self.is_text:
            self._runs = list(self.text().take(rows).chunks)
        else:
            self._floats, self._runs = bytearray(self.floats()[rows].data), [len(rows)]
        self.length = len(rows)
        self.__dict__.pop("distinct", None)

    @property
    def is_text(self) -> bool:
        return bool(self._decimals)

    @property
    def _decimal(self) -> str | None:
        return next(iter(self._decimals)) if len(self._decimals) == 1 else None

    def floats(self) -> np.ndarray:
        """The values of a column that is not text."""
        return np.frombuffer(self._floats, self._stored_as).astype(np.float64, copy=False)

    def text(self) -> pa.ChunkedArray:
        runs, floats, start = [], self.floats(), 0
        for run in self._runs:
            if isinstance(run, int):
                cells = pa.array(floats[start : start + run], from_pandas=True).cast(pa.string())
                start += run
                runs.append(pc.replace_substring(cells, ".", self._decimal or "."))
            else:
                runs.append(run)
        return pa.chunked_array(runs, pa.string())

    @cached_property
    def distinct(self) -> tuple[np.ndarray, pa.Array]:
        """A code for each row, and the distinct texts that the codes index. Missing is ""."""
        encoded = self.text().fill_null("").dictionary_encode()
        codes = np.concatenate([chunk.indices.to_numpy() for chunk in encoded.chunks])
        return codes, pc.utf8_trim_whitespace(encoded.chunks[-1].dictionary)

    def sample(self, rows: np.ndarray) -> list[str]:
        """A few cells as lower-case text, with "" for a missing one."""
        if self.is_text:
            text = self.text()
            return [(text[row].as_py() or "").strip().lower() for row in rows.tolist()]
        return ["" if np.isnan(value) else str(value) for value in self.floats()[rows].tolist()]

    def is_blank(self) -> bool:
        if self.is_text:
            return not any(self.distinct[1].to_pylist())
        return bool(np.isnan(self.floats()).all())

    def as_read(self) -> pd.Series:
        """The cells unconverted, for a column that is set aside."""
        if self.is_text:
            text = self.text()
            # Exporters pad every cell or none, and trimming a long column is slow.
            padded = matches(text[:1000].combine_chunks(), r"^\s|\s$").any()
            return pd.Series(pc.utf8_trim_whitespace(text) if padded else text, dtype="str")
        return pd.Series(_whole_if_possible(self.floats().copy()), copy=False)

    def read(self, kind: Kind | None, notes: Counter[str]) -> np.ndarray | pd.Categorical:
        """Floats or categories. Without a `kind`, the cells decide."""
        if kind == "category" or (kind is None and self.declared_category):
            return self.categories()
        if not self.is_text:
            return self.floats()
        codes, texts = self.distinct
        decimal = self._decimal
        if decimal is None and matches(texts, AMBIGUOUS.pattern).any():
            decimal = decimal_mark(texts.to_pylist())  # the first rows proved nothing
        values, rewritten, is_word = parse_numbers(texts, decimal)
        counts = np.bincount(codes, minlength=len(texts))
        is_value = ~np.isnan(values)
        words = pc.utf8_lower(texts.filter(is_word))
        if (
            pc.is_in(words, pa.array(_TRUTH)).false_count == 0
            and np.isin(values[is_value], (0, 1)).all()
        ):
            is_value |= is_word
            values[is_word] = [_TRUTH[word] for word in words.to_pylist()]
            is_word[:] = False
        # Packet tools write 0 for a field that a packet lacks, even among words.
        only_zeros = is_value.any() and not values[is_value].any()
        textual = is_word.any() and self._quoted
        textual |= only_zeros and not matches(texts, NUMBER_LIKE)[is_word].all()
        if kind is None and (textual or not _mostly_numbers(texts, counts, is_value, is_word)):
            if (is_value & ~rewritten).any():
                mixed = f"Numbers among the words of {self.name!r}, read as categories"
                notes[mixed] += int(counts[is_value].sum())
            return self.categories()
        if is_word.any():
            raise self._not_a_number(int(is_word[codes].argmax()), suggest_category=kind is None)
        respelled = f"Cells of {self.name!r} with a unit, digit marks or in hex, read as numbers"
        notes[respelled] += int(counts[rewritten].sum())
        return values.take(codes)

    def narrowed(self, values: np.ndarray) -> np.ndarray:
        """The floats that `read` gave, as integers if all are whole. This copies nothing."""
        values = _whole_if_possible(values)
        if not self.is_text:
            self._stored_as = values.dtype
        return values

    def categories(self, spell: Callable[[str], str] = tidy) -> pd.Categorical:
        codes, texts = self.distinct
        if len(texts) > limits.CATEGORIES:
            raise InputError(
                f"The column {self.name!r} has {len(texts):,} categories, and the limit is "
                f"{limits.CATEGORIES:,}. Leave it out with --drop."
            )
        names = [canonical(spell(text)) for text in texts.to_pylist()]
        kept = from_names(np.arange(len(names)), ["" if n in _NO_CATEGORY else n for n in names])
        return pd.Categorical.from_codes(kept.codes.take(codes), dtype=kept.dtype, validate=False)

    def where(self, row: int) -> str:
        return f"{self._locate(row)}, column {self.name!r}"

    def _not_a_number(self, row: int, suggest_category: bool) -> InputError:
        codes, texts = self.distinct
        word = texts[codes[row]].as_py()
        if AMBIGUOUS.fullmatch(word):
            return InputError(
                f"{self.where(row)}: the comma in {word!r} may mark decimals or thousands. "
                "Give the decimal mark with --decimal."
            )
        other = ", read the column as categories with --categorical" if suggest_category else ""
        return InputError(
            f"{self.where(row)}: {word[:60]!r} is not a number. Correct or empty the "
            f"cell{other}, or leave the column out with --drop."
        )


def _mostly_numbers(
    texts: pa.Array, counts: np.ndarray, is_value: np.ndarray, is_word: np.ndarray
) -> bool:
    """Whether a column is one of numbers, so that any word in it is a mistake."""
    if not is_word.any():
        if not is_value.any():
            return set(texts.to_pylist()) <= set(_NO_CATEGORY)
        # A few values that all end in a letter are names: 3G, 4G, 5G.
        lettered = matches(texts, r"^[0-9]+[A-Za-z]$")
        return len(texts) > _FEW_VALUES or not lettered[is_value].all()
    cells, words = counts[is_value | is_word].sum(), counts[is_word].sum()
    if matches(texts, AMBIGUOUS.pattern)[is_word].all():
        return True
    # A few values are levels if words are common among them, or are bounds: 2, 4, more; 1, 2, 3+.
    bounds = matches(texts, r"^([<>]=?[0-9]+|[0-9]+\+)$")[is_word].all()
    if len(texts) <= min(_FEW_VALUES, cells / 5) and words >= max(5, 0 if bounds else cells / 5):
        return False
    like = is_value | matches(texts, NUMBER_LIKE)
    varied = like.sum() > max(_FEW_VALUES, (is_word & ~like).sum())
    return bool(2 * counts[like].sum() >= cells or varied)


def _whole_if_possible(values: np.ndarray) -> np.ndarray:
    """The floats as integers, in the same memory, if that changes none of them."""
    head = values[:64]
    if not (head == np.rint(head)).all() or not -(2**53) < values.min() <= values.max() < 2**53:
        return values
    whole = values.astype(np.int64)
    if not (whole == values).all():
        return values
    values.view(np.int64)[:] = whole
    return values.view(np.int64)
