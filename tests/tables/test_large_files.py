import gc
import weakref

import numpy as np
import pandas as pd
import pytest

from metaopt.core.errors import InputError
from metaopt.data import load, sample
from metaopt.data.reading import delimited
from metaopt.data.reading.raw_table import RawTable
from metaopt.data.schema import large_files

ROWS = 2000
rng = np.random.default_rng(0)
KINDS = pd.Series(["Normal"] * 600 + [*rng.choice(["Normal", "DoS", "dos"], 1397)] + ["Worm"] * 3)
FLOWS = pd.DataFrame({"n": range(ROWS), "size": rng.random(ROWS).round(5), "app": "web"})


@pytest.fixture(autouse=True)
def little_memory(monkeypatch):
    monkeypatch.setattr(large_files, "WHOLE_CELLS", 1000)
    monkeypatch.setattr(delimited, "HEAD_BYTES", 4000)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 4000)
    monkeypatch.setattr(delimited, "_BYTES_A_COLUMN", 1)


def assert_same_sample(n, seed, *source, **options):
    streamed = load(*source, sample=n, seed=seed, **options)
    whole = sample(load(*source, **options), n, seed)
    assert streamed.fingerprint() == whole.fingerprint()
    assert (streamed.set_aside, streamed.notes[-1]) == (whole.set_aside, whole.notes[-1])
    pd.testing.assert_frame_equal(streamed.identifiers, whole.identifiers)
    return streamed


@pytest.mark.parametrize(
    "labels",
    [
        {"label": KINDS},
        {"label": KINDS.mask(KINDS.index % 7 == 0)},
        {"what": KINDS.replace("Normal", "benign")},
        {"label": (KINDS != "Normal") * 1, "attack_cat": KINDS.replace("Normal", "")},
        {"label": (KINDS != "Normal") * 1, "kind": KINDS},
    ],
)
def test_a_streamed_sample_is_that_of_the_whole_table(write, labels):
    data = assert_same_sample(100, 3, write(FLOWS.assign(**labels)))
    assert (data.attack_types == "Worm").sum() == 3


def test_whole_files_and_unlabelled_ones(write):
    files = {"benign_data": write(FLOWS, "a.csv"), "attack_data": write(FLOWS[:4], "worm.csv")}
    assert assert_same_sample(50, 0, **files).class_counts() == {"benign": 46, "attack": 4}
    assert len(load(files["benign_data"], unlabelled=True, sample=50)) == 50


def test_the_whole_table_is_never_held(write, monkeypatch):
    lengths, append = [], RawTable.append

    def watched(table, *arguments):
        append(table, *arguments)
        lengths.append(table.length)

    monkeypatch.setattr(RawTable, "append", watched)
    assert len(load(write(FLOWS.assign(label=KINDS)), sample=100)) == 100
    assert max(lengths) < ROWS / 4


@pytest.mark.parametrize("size", [0, -5, 0.2, "100"])
def test_a_sample_is_a_number_of_rows(write, size):
    with pytest.raises(InputError, match="sample must be a whole number"):
        load(write(FLOWS.assign(label=KINDS)), sample=size)


@pytest.mark.parametrize("size", [None, 100])
def test_the_cells_as_read_are_freed_without_a_garbage_collection(write, monkeypatch, size):
    append, tables = RawTable.append, weakref.WeakSet()
    monkeypatch.setattr(RawTable, "append", lambda t, *given: tables.add(t) or append(t, *given))
    gc.disable()
    try:
        load(write(FLOWS.assign(label=KINDS)), sample=size)
        assert not tables
    finally:
        gc.enable()


def test_a_bad_cell_in_the_sample_names_its_row(write):
    flows = FLOWS.assign(label=KINDS, size=[*FLOWS["size"][:-1], "oops"])
    with pytest.raises(InputError, match=r"row 2000 \(line 2001\), column 'size'"):
        load(write(flows), sample=100)
