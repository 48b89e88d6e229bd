"""A sample of files that need not fit in memory.

One pass notes the label of each row, and a second keeps the rows that `sample_rows` draws. They
are the rows that a sample of the whole table would have.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from metaopt.core.errors import InputError
from metaopt.data.dataset import Dataset
from metaopt.data.names import listing, match
from metaopt.data.reading import limits
from metaopt.data.reading.blocks import ReadOptions
from metaopt.data.reading.formats import Source, read_blocks
from metaopt.data.reading.raw_table import RawTable
from metaopt.data.schema.assembly import ColumnOptions, assemble, find_labels
from metaopt.data.schema.classes import UNLABELLED_ROWS, classify, with_attack_types
from metaopt.data.schema.label_search import is_label_name, is_traffic, label_columns, likely_labels
from metaopt.data.schema.labels import sounds_benign
from metaopt.data.schema.roles import SECOND_LABEL, is_measurement, role_by_content
from metaopt.data.splitting.sampling import sample_note, sample_rows

# A table of up to this many cells is read whole, and then sampled.
WHOLE_CELLS = 2**25


def read_sample(
    sources: Sequence[Source], options: ColumnOptions, reading: ReadOptions, n: int, seed: int
) -> Dataset:
    """`n` rows of a large table, or the whole of a small one."""
    head = RawTable(replace(reading, notes=reading.notes.copy())).read(sources, most=WHOLE_CELLS)
    if head.cells <= WHOLE_CELLS:
        return assemble(head, options)
    # A row number or a clock shows in consecutive rows, and may not in a sample.
    traffic = bool(head.known.name) or is_traffic(head)
    roles = {
        name: role_by_content(column, len(head.sources), traffic)
        for name, column in head.columns.items()
    }
    columns = [] if options.file_labels else _possible_labels(head, options, roles)
    if not (options.label or options.file_labels or label_columns(head)):
        likely = likely_labels(head, options.not_labels)
        # A label that is known by its place does not show in a few rows.
        if len(likely) == 1:
            options, columns = replace(options, label=likely[0]), [*likely, *columns]
    del head
    strata = _strata(sources, columns, options, replace(reading, notes=Counter()))
    labelled = strata >= 0
    total = int(np.count_nonzero(labelled))
    drawn = sample_rows(strata[labelled], n, seed)
    table = RawTable(reading).read(sources, rows=np.flatnonzero(labelled)[drawn])
    reading.notes[UNLABELLED_ROWS] += len(strata) - total
    data = assemble(table, replace(options, roles=roles))
    return replace(data, notes=(*data.notes, sample_note(n, total))) if n < total else data


def _possible_labels(
    head: RawTable, options: ColumnOptions, roles: dict[str, str | None]
) -> list[str]:
    """The columns that may hold a label or an attack's name, though the first rows are benign."""
    options = options.resolved(head)
    found = [*filter(None, [options.label]), *label_columns(head, options.not_labels)]
    for name, column in head.columns.items():
        texts = column.distinct[1][:100].to_pylist() if column.is_text and not roles[name] else []
        if (is_label_name(name) and column.is_blank()) or (
            not is_measurement(name) and any(map(sounds_benign, texts))
        ):
            found.append(name)
    return [name for name in dict.fromkeys(found) if name not in options.not_labels]


def _strata(
    sources: Sequence[Source], columns: list[str], options: ColumnOptions, reading: ReadOptions
) -> np.ndarray:
    """The finest label of each row as a number, or -1 for a row without a label."""
    # Rows are of one kind if they share their file and their cells in these columns.
    kinds: dict[tuple[object, ...], int] = {}
    examples, row_kinds = RawTable(reading), []
    for at, source in enumerate(sources):
        for block in read_blocks(source, reading):
            cells = [block.columns[name] for name in match(columns, block.columns).values()]
            codes = np.zeros(len(block), np.int64)
            for each in cells:
                own = each.cast(pa.string()).fill_null("").dictionary_encode().indices.to_numpy()
                codes = pd.factorize(codes * len(block) + own)[0]
            rows = np.unique(codes, return_index=True)[1]
            values = [(at, *(str(each[row]) for each in cells)) for row in rows]
            examples.append(block, rows[[value not in kinds for value in values]])
            numbers = [kinds.setdefault(value, len(kinds)) for value in values]
            if len(kinds) > limits.CATEGORIES:
                raise InputError(
                    f"{listing(columns)} of {block.source} has too many distinct values for a "
                    "label. Name a column of classes with --label."
                )
            row_kinds.append(np.array(numbers, np.int32)[codes])
    strata = np.zeros(len(kinds), np.int32)
    labelling, labels, _ = find_labels(examples, options.resolved(examples))
    if labelling is not None and labels is not None:
        others = {name: SECOND_LABEL for name in columns if name != labelling.label}
        labelling = with_attack_types(examples, labelling, labels, others, bool(options.label))
        names, types = classify(examples, labelling, labels, examples.known)
        strata[:] = -1
        strata[examples.rows] = names.codes.astype(np.int32) * len(types.categories) + types.codes
    return np.concatenate([strata[each] for each in row_kinds])
