"""Loading against a bare `pandas.read_csv`, and its peak memory at 2.8 million rows.

The files are made in a temporary folder by repeating the rows of real samples, and one wide
table is synthetic. `--quick` leaves out the 2.8 million rows.
"""

import argparse
import gzip
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from experiments.benchmarks.harness import Table, data_file, timed
from metaopt.data import load, stream

SIZE = 110_000_000
SAMPLES = {
    "cic-ids-2017": "cic-ids-2017",
    "cic-ids-2017, with identifiers": "cic-ids-2017/Friday-DDos.85-columns.first-rows.csv.gz",
    "unsw-nb15": "unsw-nb15",
    "nsl-kdd": "nsl-kdd",
    "cidds-001": "cidds-001/cidds_wk2_normal_10k.csv.gz",
}
PEAK = """
import resource, sys
import metaopt.data
data = metaopt.data.load(sys.argv[1])
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(peak if sys.platform == "darwin" else peak * 1024)
"""


def repeat_rows(sample: str, path: Path, *, size: int = 0, rows: int = 0) -> Path:
    """Write the sample's first line, then its other lines until the size or the rows are met."""
    header, body = gzip.decompress(data_file(sample).read_bytes()).split(b"\n", 1)
    with path.open("wb") as out:
        out.write(header + b"\n")
        for _ in range(max(size // len(body), rows // body.count(b"\n")) + 1):
            out.write(body)
    return path


def write_wide(path: Path, columns: int = 10_000) -> Path:
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(100, columns)).round(3)).add_prefix("f")
    return write_repeated(rows.assign(label=rng.integers(0, 2, 100)), path)


def write_padded(path: Path) -> Path:
    """The CIDDS sample as its publisher writes it: padded, with byte counts such as `1.2 M`."""
    rows = pd.read_csv(data_file(SAMPLES["cidds-001"]), dtype=str)
    rows.loc[::500, "Bytes"] = "1.2 M"
    rows.loc[::7, ["class", "attackType", "attackID"]] = ["attacker", "dos", "3"]
    for name, width in {"Duration": 9, "Dst Pt": 6, "Packets": 8, "Bytes": 8, "Flows": 5}.items():
        rows[name] = rows[name].str.rjust(width)
    rows["Proto"] = rows["Proto"].str.ljust(5)
    return write_repeated(rows, path)


def write_repeated(rows: pd.DataFrame, path: Path) -> Path:
    header, body = rows.to_csv(index=False).split("\n", 1)
    path.write_text(header + "\n" + body * (SIZE // len(body) + 1))
    return path


def compare(table: Table, name: str, path: Path) -> None:
    ours = min(timed(load, path).wall for _ in range(2))
    peer = min(timed(pd.read_csv, path).wall for _ in range(2))
    table.speedup(f"{name}, {path.stat().st_size / 1e6:.0f} MB", ours, peer, 0.5, "s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    table = Table("Loading, beside pandas.read_csv")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "flows.csv"
        for name, sample in SAMPLES.items():
            compare(table, name, repeat_rows(sample, path, size=SIZE))
        compare(table, "cidds-001, padded", write_padded(path))
        compare(table, "synthetic, 10,000 columns", write_wide(path))

        whole = timed(load, repeat_rows("cic-ids-2017", path, size=SIZE))
        streamed = timed(lambda: sum(len(chunk.X) for chunk in stream(path, whole.value.schema())))
        table.speedup("stream, beside load", streamed.wall, whole.wall, unit="s")
        if not quick:
            repeat_rows("cic-ids-2017", path, rows=2_800_000)
            peak = subprocess.check_output([sys.executable, "-c", PEAK, path])
            table.at_most("peak memory, 2.8 million rows x 79 columns", int(peak) / 1e9, 3, "GB")


if __name__ == "__main__":
    main()
