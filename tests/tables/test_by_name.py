import gzip
import hashlib
import threading
import zipfile
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from metaopt.core.errors import InputError
from metaopt.data import KNOWN, load, load_pair


@pytest.fixture
def served(tmp_path, write, kdd_rows, monkeypatch):
    """NSL-KDD's downloads, pointed at made-up files on a server on this machine."""
    train, test = kdd_rows(["normal", "smurf", "nmap"]), kdd_rows(["normal", "ps"])
    folder = write(gzip.compress(test.encode()), "www/test.gz").parent
    with zipfile.ZipFile(folder / "train.zip", "w") as archive:
        archive.writestr("Extra.txt", "other")
        archive.writestr("KDDTrain+.txt", train)
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()

    def copy(path, text):
        url = f"http://127.0.0.1:{server.server_port}/{path}"
        return {"url": url, "sha256": hashlib.sha256(text.encode()).hexdigest()}

    downloads = {"KDDTrain+.txt": copy("train.zip", train), "KDDTest+.txt": copy("test.gz", test)}
    monkeypatch.setitem(KNOWN, "nsl-kdd", replace(KNOWN["nsl-kdd"], downloads=downloads))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield folder
    server.shutdown()
    server.server_close()


def test_a_download_is_cached(served):
    for _ in range(2):
        train, test = load_pair("NSL-KDD")
        assert (train.name, len(train), len(test)) == ("NSL-KDD", 3, 2)
        for path in served.iterdir():
            path.unlink()


def test_one_file_of_a_known_set_comes_alone(served):
    train, test = load_pair("nsl-kdd/KDDTest+.txt")
    assert (len(train), test) == (2, None)
    with pytest.raises(InputError, match=r"KDDTest\.txt of NSL-KDD was not found"):
        load("nsl-kdd/KDDTest.txt")


def test_a_wrong_download_leaves_nothing(served, tmp_path, kdd_rows):
    (served / "train.zip").write_text(kdd_rows(["normal"]))
    with pytest.raises(InputError, match="SHA-256"):
        load("nsl-kdd")
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_a_failed_download_says_what_to_put_where(served):
    (served / "train.zip").unlink()
    with pytest.raises(InputError, match=r"KDDTest\+\.txt from https://www\.unb\.ca.*METAOPT_DATA"):
        load("nsl-kdd")


def test_the_data_folder_comes_first(served, write, kdd_rows, monkeypatch):
    path = write(gzip.compress(kdd_rows(["normal"] * 5).encode()), "sets/nsl/KDDTrain+.txt.gz")
    monkeypatch.setenv("METAOPT_DATA", str(path.parents[1]))
    assert len(load("nsl-kdd")) == 5


def test_the_path_of_its_folder_keeps_the_test_file_apart(write, kdd_rows):
    write(kdd_rows(["normal", "ps"]), "sets/nsl-kdd/KDDTest+.txt")
    path = write(kdd_rows(["normal", "smurf", "nmap"]), "sets/nsl-kdd/KDDTrain+.txt")
    assert list(map(len, load_pair(path.parent))) == [3, 2]


def test_other_sets_point_to_their_publisher():
    with pytest.raises(InputError, match=r"UNSW_NB15_training-set\.csv.*research\.unsw\.edu\.au"):
        load("unsw-nb15")
    with pytest.raises(InputError, match="cannot be loaded by name"):
        load("zeek")


def test_swapped_unsw_files_are_told_by_their_length(write, flows, monkeypatch):
    monkeypatch.setitem(KNOWN, "unsw-nb15", replace(KNOWN["unsw-nb15"], rows=[40, 20]))
    write(flows[:20], "unsw-nb15/UNSW_NB15_training-set.csv")
    write(flows[20:], "unsw-nb15/UNSW_NB15_testing-set.csv")
    train, test = load_pair("unsw-nb15")
    assert (len(train), len(test)) == (40, 20)
    assert "swapped" in train.notes[0]


@pytest.mark.parametrize("name", ["nsl-kdd", "kdd-cup-99"])
def test_the_pinned_hashes_are_those_of_the_real_files(real_data, name):
    for file, copy in KNOWN[name].downloads.items():
        content = gzip.decompress(real_data(f"{name}/{file}.gz").read_bytes())
        assert hashlib.sha256(content).hexdigest() == copy["sha256"]


@pytest.mark.parametrize(
    ("name", "advice"), [("nsl-kdd", r"nsl-kdd/KDDTest\+\.txt"), ("synthetic", "path of a file")]
)
def test_a_name_in_place_of_a_test_file(flows, name, advice):
    with pytest.raises(InputError, match=advice):
        load_pair(flows, name)
