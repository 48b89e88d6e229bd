"""`load`: from files, a name or a frame to a Dataset."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import pandas as pd

from metaopt.core.errors import InputError, checked_count, unknown
from metaopt.data.dataset import Dataset
from metaopt.data.names import listing
from metaopt.data.reading.blocks import ReadOptions
from metaopt.data.reading.downloads import published_files
from metaopt.data.reading.files import CONN_LOG, File, stem
from metaopt.data.reading.formats import Source
from metaopt.data.reading.raw_table import RawTable
from metaopt.data.reading.sources import (
    SYNTHETIC,
    as_list,
    find_sources,
    is_arrays,
    joined_arrays,
    named_set,
)
from metaopt.data.reading.structured import FRAME
from metaopt.data.schema.assembly import ColumnOptions, assemble
from metaopt.data.schema.labels import BENIGN, NO, TASKS, class_key, sounds_benign
from metaopt.data.schema.large_files import read_sample
from metaopt.data.schema.schema import read_test
from metaopt.data.splitting import sampling
from metaopt.data.uci import fetch_uci, uci_name

Names = str | Iterable[str] | None


def load(
    source: Any = None,
    *,
    label: str | None = None,
    benign: Any = None,
    task: str = "binary",
    keep: Names = (),
    drop: Names = (),
    categorical: Names = (),
    benign_data: Any = (),
    attack_data: Any = (),
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    unlabelled: bool = False,
    sample: int | None = None,
    seed: int = 0,
) -> Dataset:
    """Read a labelled table, with its identifiers and second labels set aside.

    Parameters
    ----------
    source
        A file, a folder, a list of them, the name of a known data set, "synthetic", a
        DataFrame, `(X, y)` or a `Dataset`. A name gives the training file.
    label : str, optional
        The label column, where its name or its classes do not tell.
    benign : str or list of str, optional
        The benign classes, where their names do not tell.
    task : {"binary", "family", "attack"}
        Benign against attack, against each family of attacks, or against each attack.
    keep, drop : list of str
        Columns to use as features, and to set aside, whatever they look like.
    categorical : list of str
        Columns to read as categories, even if they hold numbers.
    benign_data, attack_data
        Files or folders whose rows are all benign, or all attacks, in place of `source`.
    separator, decimal, encoding : str, optional
        For text files where these are not found by themselves.
    unlabelled : bool
        Accept data without a label, which then has an empty `y` and no classes.
    sample, seed : int
        Keep a stratified sample of this many rows. The files need not fit in memory.

    Raises
    ------
    InputError
        If the data cannot be read without a guess. The message names the cause and the cure.
    """
    if task not in TASKS:
        raise unknown("--task", task, TASKS)
    if sample is not None:
        checked_count("sample", sample, 1)
    if name := uci_name(source):
        if label or benign or keep or drop or categorical or task != "binary":
            raise InputError(f"{source} takes no reading options. Leave out columns with --ban.")
        source = fetch_uci(name)
    benign, keep, drop, categorical = (
        [str(name) for name in as_list(names)] for names in (benign, keep, drop, categorical)
    )
    label = None if label is None else str(label)
    options = ColumnOptions(label, benign, task, keep, drop, categorical, unlabelled)
    reading = ReadOptions(options.verbatim, separator, decimal, encoding)
    known, folder = named_set(source)

    def read(sources: list[Source], options: ColumnOptions) -> Dataset:
        own = replace(reading, notes=reading.notes.copy())
        if sample:
            return read_sample(sources, options, own, sample, seed)
        return assemble(RawTable(own).read(sources), options)

    if as_list(benign_data) or as_list(attack_data):
        if as_list(source) or label or benign:
            raise InputError(
                "--benign-data and --attack-data label whole files. Give them in place of other "
                "data, and without --label or --benign."
            )
        sources, classes = _whole_files(as_list(benign_data), as_list(attack_data), reading.notes)
        data = read(sources, replace(options, file_labels=classes))
    elif isinstance(source, Dataset):
        if not options.are_defaults:
            raise InputError("A Dataset is read already. Give its reading options to load.")
        data = source
    elif known is SYNTHETIC:
        data = _synthetic(options, reading)
    elif is_arrays(source):
        frame, label = joined_arrays(*source)
        data = read([frame], replace(options, label=label))
    elif known:
        reading = replace(reading, known=known)
        files = published_files(known, known.train, folder)
        data = read(find_sources(files, reading.notes), options)
        if swapped := known.rows[1:] == [len(data)]:
            files = published_files(known, known.test, folder)
            data = read(find_sources(files, reading.notes), options)
        notes = ["The training and test files carry each other's names, and were swapped."]
        data = replace(
            data,
            name=known.title,
            notes=(*notes * swapped, *data.notes),
            reading={**data.reading, "swapped": swapped},
        )
    else:
        data = read(find_sources([] if source is None else source, reading.notes), options)
    return sampling.sample(data, sample, seed) if sample else data


def load_pair(
    source: Any = None, test: Any = None, **options: Any
) -> tuple[Dataset, Dataset | None]:
    """Training and test data with one list of classes and one order of columns.

    A known name brings its own test file. Nothing in the test data affects how the training
    data is read. The `options` are those of `load`.
    """
    train = load(source, **options)
    known, folder = named_set(source)
    if test is None and known and known.test:
        patterns = known.train if train.reading["swapped"] else known.test
        test = published_files(known, patterns, folder)
    if test is None or (isinstance(test, list | tuple) and not test):
        return train, None
    if not train.classes:
        raise InputError("--test needs training data with labels. Name their column with --label.")
    if isinstance(test, Dataset):
        return train, test
    if is_arrays(test):
        test = joined_arrays(*test)[0]
    held_out = read_test(test, train, options)
    return replace(train, classes=held_out.classes), held_out


def _whole_files(
    benign: list[Any], attack: list[Any], notes: Counter[str]
) -> tuple[list[Source], list[str]]:
    """The sources, and the class of each. An attack takes its file's name."""
    sides = [find_sources(given, notes) if given else [] for given in (benign, attack)]
    names = [[each.name if isinstance(each, File) else FRAME for each in side] for side in sides]
    if both := set(names[0]) & set(names[1]) - {FRAME}:
        raise InputError(f"{listing(sorted(both))} is in both --benign-data and --attack-data.")
    return sides[0] + sides[1], [BENIGN] * len(sides[0]) + list(map(_attack_name, names[1]))


def _attack_name(file: str) -> str:
    # Zeek names every log alike, so its folder says more.
    name = PurePath(file).parent.name if CONN_LOG.match(PurePath(file).name) else stem(file)
    misleading = sounds_benign(name) or class_key(name) in NO
    return "attack" if not name or misleading or file == FRAME else name


def _synthetic(column_options: ColumnOptions, reading: ReadOptions) -> Dataset:
    from metaopt.data.synthetic import synthetic_traffic

    made = synthetic_traffic()
    if column_options.are_defaults:
        return made
    frame = pd.concat([made.identifiers, made.X], axis=1).assign(label=made.attack_types)
    data = assemble(RawTable(reading).read([frame]), column_options)
    planted = {name: role for name, role in made.planted.items() if name in data.X}
    return replace(data, name=made.name, synthetic=True, planted=planted, time=made.time)
