"""Seeded property tests: any table in any dialect comes back, and any damage is explained."""

import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest

from metaopt.core.errors import InputError
from metaopt.data import load, stream

pytestmark = pytest.mark.filterwarnings("error")

WORDS = ["tcp", "udp", "a,b", "c;d", 'say "hi"', "né", "e|f", "two words", "NA", "#7", "=x"]
DEBRIS = [*(bytes([each]) for each in b'",;\t\n\r\0#{}[]<>@%-e.\xff'), b"1e999", b"\xef\xbb\xbf"]


def random_table(rng):
    rows = int(rng.integers(30, 90))
    kinds = [
        lambda: rng.integers(-(10**9), 10**9, rows).astype(float),
        lambda: rng.normal(size=rows) * 10.0 ** rng.integers(-30, 30),
        lambda: np.where(rng.random(rows) < 0.2, np.nan, rng.exponential(size=rows).round(2)),
        lambda: rng.choice(WORDS, rows),
    ]
    # The first column proves the decimal mark.
    columns = {"rate": rng.random(rows).round(4) + 0.5**5}
    columns |= {f"size {n}": kinds[rng.integers(4)]() for n in range(rng.integers(1, 7))}
    columns["label"] = rng.permutation(np.resize(["benign", "dos", "port scan"], rows))
    table = pd.DataFrame(columns)
    return table[rng.permutation(list(table))]


def in_random_dialect(table, rng):
    def any_of(*choices):
        return choices[rng.integers(len(choices))]

    separator, end = any_of(",", ";", "\t", "|"), any_of("\n", "\r\n")
    text = table.to_csv(
        index=False,
        sep=separator,
        decimal=any_of(".", ","),
        quoting=any_of(csv.QUOTE_MINIMAL, csv.QUOTE_ALL),
        na_rep=any_of("", "NaN", "n/a", "?", "#DIV/0!"),
        lineterminator=end,
    )
    lines = text.split(end)
    for _ in range(rng.integers(3)):
        noise = any_of("", lines[0], "# paused", separator * (table.shape[1] - 1))
        lines.insert(rng.integers(2, len(lines)), noise)
    text = any_of("", f"Flows of March{end}{end}") + end.join(lines)
    content = text.encode(any_of("utf-8", "utf-8-sig", "utf-16", "cp1252"))
    return any_of(bytes, gzip.compress)(content)


def assert_cells(X, table):
    expected = table.drop(columns="label")
    assert list(X) == list(expected)
    for name, cells in expected.items():
        np.testing.assert_array_equal(X[name].astype(cells.dtype), cells)


@pytest.mark.parametrize("seed", range(40))
def test_any_table_in_any_dialect_comes_back_cell_for_cell(write, seed):
    rng = np.random.default_rng(seed)
    table = random_table(rng)
    data = load(write(in_random_dialect(table, rng)))
    assert_cells(data.X, table)
    assert data.attack_types.tolist() == table["label"].tolist()

    (chunk,) = stream(write(in_random_dialect(table, rng), "later.csv"), data.schema())
    assert_cells(chunk.X, table)
    assert chunk.y.tolist() == data.y.tolist()


def damaged(content, rng):
    for _ in range(rng.integers(1, 4)):
        # Half of the damage falls on the first bytes, from which the layout is found.
        at = int(rng.integers(1 + min(len(content), rng.choice([60, 10**6]))))
        head, tail = content[:at], content[at:]
        content = [
            head,
            head + tail[rng.integers(1, 30) :],
            head + DEBRIS[rng.integers(len(DEBRIS))] + tail,
            head + rng.bytes(1) + tail[1:],
            head + tail[:40] + tail,
        ][rng.integers(5)]
    return content


def as_zeek(table):
    fields = "#separator \\x09\n#fields\t" + "\t".join(table) + "\n#types\tstring\n"
    return (fields + table.to_csv(sep="\t", header=False, index=False)).encode()


def as_arff(table):
    kinds = zip(table, ["real", "{tcp,udp,icmp}", "integer", "{benign,dos,scan}"], strict=True)
    head = "".join(f"@attribute {name} {kind}\n" for name, kind in kinds)
    return f"@relation flows\n{head}@data\n{table.to_csv(header=False, index=False)}".encode()


def as_zip(table):
    table.to_csv(buffer := io.BytesIO(), index=False, compression="zip")
    return buffer.getvalue()


FORMATS = {
    "csv": lambda table: table.to_csv(index=False).encode(),
    "quoted": lambda table: table.to_csv(index=False, sep=";", decimal=",", quoting=1).encode(),
    "utf-16": lambda table: table.to_csv(index=False).encode("utf-16"),
    "zeek": as_zeek,
    "json": lambda table: table.to_json(orient="records", lines=True).encode(),
    "xml": lambda table: table.to_xml(index=False, parser="etree").encode(),
    "arff": as_arff,
    "parquet": lambda table: table.to_parquet(),
    "gzip": lambda table: gzip.compress(table.to_csv(index=False).encode(), mtime=0),
    "zip": as_zip,
}


@pytest.mark.parametrize("kind", FORMATS)
def test_damage_gives_a_sound_table_or_one_message(write, flows, kind):
    whole, refused = FORMATS[kind](flows[:12]), 0
    assert len(load(write(whole))) == 12
    for seed in range(30):
        try:
            data = load(write(damaged(whole, np.random.default_rng(seed))))
        except InputError as error:
            assert "flows.csv" in str(error) or "column" in str(error), seed
            refused += 1
        else:
            assert len(data.X) == len(data.y) == len(data.identifiers) > 0, seed
            assert not np.isinf(data.X.select_dtypes("number")).any(axis=None), seed
    assert refused
