import json

import numpy as np
import pandas as pd
import pytest

from metaopt.core.errors import InputError
from metaopt.data import load, load_pair, stream


def table(feature="bytes", **columns):
    rows = len(next(iter(columns.values())))
    return pd.DataFrame({feature: np.arange(rows) + 0.5, **columns})


@pytest.mark.parametrize(
    "columns",
    [
        {"Label": ["BENIGN", "DoS", "None"]},
        {"class": ["normal.", "smurf.", "NA"]},
        {"target": [0.0, 1.0, 1.0]},
        {"label": ["0.000000000000000000e+00", "1.0", "1"]},
        {"is_benign": [True, False, False]},
        {"y": ["no", "yes", "yes"]},
        {"what": ["Normal", "port scan", "worm"]},
        {"label": [0, 1, 1], "attack_cat": ["", "DoS", "Worm"]},
        {"label": ["Normal Flow", "abnormal", "not normal"]},
    ],
)
def test_an_unambiguous_label_is_found(write, columns):
    data = load(write(table(**columns)))
    assert (list(data.X), data.y.tolist()) == (["bytes"], [0, 1, 1])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"colour": ["red", "blue", "red"]}, r"--label.*'colour'"),
        ({"label": [0, 1, 1], "class": [1, 1, 0]}, r"'label', 'class'.*--label"),
        ({"label": ["green", "red", "red"]}, r"'green', 'red'.*--benign"),
        ({"label": [-1, 1, 1]}, r"'-1', '1'.*--benign"),
        ({"label": ["normal", "benign-web", "dos"]}, r"'benign-web', 'normal'.*--benign"),
        ({"label": ["NeedManualLabel"] * 3}, "--benign-data"),
    ],
)
def test_doubt_is_an_error(write, columns, message):
    with pytest.raises(InputError, match=message):
        load(write(table(**columns)))


def test_named_label_and_benign_classes():
    frame = table(colour=["green", "red", "Blue", "normal"])
    assert load(frame, label="COLOUR", benign=["green", "blue"]).y.tolist() == [0, 1, 0, 1]
    with pytest.raises(InputError, match=r"'color'.*'colour'"):
        load(frame, label="color")
    with pytest.raises(InputError, match=r"'gren'.*'green'"):
        load(frame, label="colour", benign="gren")


def test_data_with_no_benign_class():
    data = load(table("petal", target=[10, 2, 1, 2]))
    assert (data.classes, data.has_benign) == (("1", "2", "10"), False)
    assert data.y.tolist() == [2, 1, 0, 1]
    assert load(table(label=["A+", "A-"]), task="attack").classes == ("A+", "A-")
    with pytest.raises(InputError, match="too many for a label"):
        load(table("petal", price=np.linspace(0, 1, 50)), label="price")


def test_one_class_and_no_label():
    assert load(table(label=["dos"] * 3)).class_counts() == {"benign": 0, "attack": 3}
    data = load(table(other=[1.5, 2.5]), unlabelled=True)
    assert (len(data), data.classes, data.y.size, len(data.take([1]))) == (2, (), 0, 1)


def test_tasks_use_the_second_labels():
    frame = table(
        label=[0, 1, 1, 1],
        attack_family=["normal", "DoS", "DoS", "Scan"],
        attack_name=["normal", "syn", "udp", "ping"],
    )
    assert load(frame, task="family").class_counts() == {"benign": 1, "DoS": 2, "Scan": 1}
    assert load(frame, task="attack").classes == ("benign", "ping", "syn", "udp")
    chosen = load(frame, label="attack_family", task="attack")
    assert (chosen.classes, list(chosen.X)) == (("benign", "DoS", "Scan"), ["bytes"])
    with pytest.raises(InputError, match="'family'"):
        load(frame, task="families")


def test_a_test_file_follows_the_training_file(write, flows):
    test = "Class;BYTES;extra;Proto;duration\nNormal;1;7;TCP;0,5\nalien;2;7;gre;1\nDOS;3;7;udp;2\n"
    train, held = load_pair(flows, write(test), task="attack")
    assert train.classes == held.classes == ("benign", "dos", "scan", "alien")
    assert train.y.tolist() == load(flows, task="attack").y.tolist()
    assert held.y.tolist() == [0, 3, 1]
    assert held.attack_types.tolist() == ["Normal", "alien", "dos"]
    assert held.X.to_numpy().tolist() == [[0.5, "tcp", 1], [1, "gre", 2], [2, "udp", 3]]
    assert held.set_aside == {"extra": "not in the training data"}


def test_a_test_file_that_does_not_fit(flows):
    with pytest.raises(InputError, match="lacks the column 'bytes'"):
        load_pair(flows, flows.drop(columns="bytes"))
    with pytest.raises(InputError, match="'many' is not a number"):
        load_pair(flows, flows.assign(bytes="many"))
    with pytest.raises(InputError, match="no class in common"):
        load_pair(flows, flows.assign(label=[2, 3] * 30))
    assert load_pair(flows)[1] is None


def test_stream_gives_every_row_as_load_does(write, flows, monkeypatch):
    monkeypatch.setattr("metaopt.data.reading.structured.BLOCK_ROWS", 16)
    flows.insert(0, "id", [f"{n:04}" for n in range(60)])
    data = load(write(flows))
    schema = json.loads(json.dumps(data.schema()))
    later = flows.drop(columns="duration")
    later.loc[3, "label"] = None
    chunks = list(stream(write(later.to_parquet(), "later.parquet"), schema, ["bytes", "proto"]))
    assert len(chunks) == 4
    X = pd.concat(chunk.X for chunk in chunks)
    assert X.to_numpy().tolist() == data.X[["bytes", "proto"]].to_numpy().tolist()
    assert pd.concat(chunk.identifiers for chunk in chunks)["id"].tolist() == list(flows["id"])
    assert np.concatenate([chunk.y for chunk in chunks]).tolist() == [*data.y[:3], -1, *data.y[4:]]

    path = write(later.drop(columns="label"), "later.csv")
    (chunk,) = stream(path, schema, ["bytes"])
    assert chunk.y is None
    assert chunk.identifiers.to_dict("list") == {"id": list(flows["id"])}
    with pytest.raises(InputError, match=r"later\.csv lacks the column 'duration'"):
        list(stream(path, schema))


def test_synthetic_traffic_by_name():
    data = load("synthetic")
    finer = load("synthetic", task="attack", drop=[data.X.columns[0]])
    assert data.synthetic
    assert finer.synthetic
    assert list(finer.X) == list(finer.planted) == list(data.X)[1:]
    assert (finer.y > 0).tolist() == (data.y > 0).tolist()
    (chunk,) = stream(data.X.assign(label=data.attack_types), data.schema())
    assert chunk.y.tolist() == data.y.tolist()


def test_a_dataset_describes_itself(flows):
    data = load(flows.rename(columns={"bytes": "<b>"}))
    assert repr(data).startswith("<Dataset table: 60 rows × 3 features; benign ")
    assert "<b>" not in data._repr_html_()
    assert data.fingerprint() == data.take(np.ones(60, bool)).fingerprint()
    assert data.fingerprint() != data.take(np.arange(60)[::-1]).fingerprint()


@pytest.mark.parametrize("gap", ["N/A", "null", "-", "Unlabeled"])
@pytest.mark.parametrize("coded", [False, True])
def test_a_missing_label_is_no_attack(write, flows, gap, coded):
    attack = flows["label"] != "benign"
    labels = attack.astype(int).astype(str) if coded else flows["label"]
    data = load(write(flows.assign(label=labels.mask(flows.index < 3, gap))))
    assert data.y.tolist() == attack[3:].tolist()
    assert "Rows without a label dropped: 3." in data.notes


def test_empty_labels_beside_attacks_are_not_dropped(write, flows):
    with pytest.raises(InputError, match="If those rows are benign"):
        load(write(flows.replace("benign", "")))


def test_a_misspelt_benign_class_is_not_taken_for_an_attack(flows):
    flows.loc[0, "label"] = "bengin"
    with pytest.raises(InputError, match="'bengin' may be a misspelling of 'benign'"):
        load(flows)
    assert load(flows, benign=["benign", "bengin"]).y[0] == 0
    assert "Counted as attacks: 'bengin', 'dos', 'scan'." in load(flows, benign="benign").notes
    assert load(flows.replace({"benign": "normal", "bengin": "anormal"})).y[0] == 1


@pytest.mark.filterwarnings("error")
def test_infinity_does_not_disturb_the_search_for_a_label(flows):
    with pytest.raises(InputError, match=r"no label column.*'proto'"):
        load(flows.drop(columns="label").assign(rate=float("inf")))


@pytest.mark.parametrize("order", [1, -1])
def test_unnamed_attacks_are_not_new_ones(flows, order):
    pair = [flows, flows.replace(["dos", "scan"], "anomaly")][::order]
    train, test = load_pair(*pair)
    assert test.y.tolist() == train.y.tolist()
    assert test.attack_types is None
    with pytest.raises(InputError, match="--task binary"):
        load_pair(*pair, task="attack")


@pytest.mark.parametrize("name", ["y", "target"])
def test_a_feature_named_like_a_label_is_read_in_the_test_data(flows, name):
    table = flows.rename(columns={"bytes": name, "label": "kind"})
    train, test = load_pair(table, table, label="kind", keep=name)
    assert train.X[name].tolist() == test.X[name].tolist() == flows["bytes"].tolist()


def test_classes_that_only_look_like_codes(flows):
    data = load(flows.assign(label=["--1", "2", "3"] * 20), task="attack")
    assert data.classes == ("--1", "2", "3")


def test_stream_counts_the_categories_that_training_lacks(flows, caplog):
    later = flows.assign(proto=["TCP", "gre", "6", None] * 15)
    with caplog.at_level("INFO", "metaopt"):
        list(stream(later, load(flows).schema()))
    assert "Cells in a category that training lacks: 30 (proto 30)." in caplog.messages
