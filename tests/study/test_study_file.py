import contextlib
import tomllib

import pytest
import tomli_w
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import metaopt
from metaopt.study.plan import plan
from metaopt.study.settings.groups import DataTable, StudyTable, declared
from metaopt.study.settings.study_file import read_study
from metaopt.study.setups.kinds import make_setups

pytestmark = pytest.mark.usefixtures("no_report")


def test_data_sets_share_settings_unless_they_set_their_own(table_file, cli, tmp_path):
    (tmp_path / "plans").mkdir()
    (tmp_path / "plans" / "two.toml").write_text("""
methods = ["ga"]
runs = 2
budget = 20
detectors = ["tree", "linear"]
[[data]]
source = "../flows.csv"
[[data]]
source = "../flows.csv"
name = "capped"
max_features = 1
budget = 10
""")
    plan = cli("run", "plans/two.toml", "--dry-run", "--json").json
    assert [row["evaluations"] for row in plan["plan"]] == [80, 40]
    assert plan["seconds"] > 0 and not (tmp_path / "two").exists()
    runs = cli("run", "plans/two.toml", "--json").json["runs"]
    assert len(runs) == 2 * 3 * 2 * 2
    capped = [run for run in runs if (run["dataset"], run["method"]) == ("capped", "ga")]
    assert {(len(run["features"]), run["evaluations"]) for run in capped} == {(1, 10)}
    assert len(metaopt.open_study(tmp_path / "two").runs) == len(runs)


def test_compare_writes_the_file_that_repeats_it(table_file, cli, tmp_path, monkeypatch):
    arguments = ["--methods", "ga(population=8),sd", "--runs", 2, "--budget", 30, "--ban", "a"]
    first = cli("compare", "flows.csv", *arguments, "--out", "one", "--json").json["runs"]
    monkeypatch.chdir(tmp_path / "one")
    again = cli("run", "study.toml", "--out", "../two", "--json").json["runs"]
    assert [run | {"seconds": 0} for run in first] == [run | {"seconds": 0} for run in again]
    assert tomllib.loads((tmp_path / "one" / "study.toml").read_text())["ban"] == ["a"]


def test_every_path_starts_at_the_files_folder(table_file):
    folder = table_file.parent
    (folder / "mine.py").touch()
    (folder / "plan.toml").write_text("""
methods = {mine = "sd(k=3)+mine.py:Mine(rate=1e+3)"}
data = [{source = {first = "flows.csv"}}]
""")
    study = read_study(folder / "plan.toml")
    assert study["methods"] == {"mine": f"sd(k=3)+{folder / 'mine.py'}:Mine(rate=1e+3)"}
    assert study["data"][0]["source"] == str(table_file)


def test_a_table_for_one_size_is_not_in_a_size_with_part_of_that_name(tmp_path):
    (tmp_path / "plan.toml").write_text("""
sizes = ["full", "full-wide"]
data = ["trap", {source = "sphere", sizes = "full-wide"}]
""")
    assert read_study(tmp_path / "plan.toml", "full")["data"] == [{"source": "trap"}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('data = "synthetic"\nbudgit = 5', "'budgit'. Did you mean 'budget'"),
        ('[[data]]\nsourse = "synthetic"', "data set 1 'sourse'. Did you mean 'source'"),
        ('data = "synthetic"\nruns = 0', "runs cannot be 0"),
        ('data = "synthetic"\nprotocol = "nest"', "'holdout', 'repeated' or 'nested'"),
        ('data = "synthetic"\nmethods = ["gaa"]', "Did you mean 'ga'"),
        ('data = "synthetic"\ndetectors = ["trea"]', "Did you mean 'tree'"),
        ('data = "synthetic"\nreference = "hhfo"', "Did you mean 'hhfa'"),
        ('data = ["synthetic", {source = "synthetic", name = "b", metric = "mc"}]', "'mcc'"),
        ("runs = 2", "'data'"),
        ("data = [", "not valid TOML"),
    ],
)
def test_a_file_is_checked_before_any_work(tmp_path, text, message):
    (tmp_path / "study.toml").write_text(text)
    with pytest.raises(metaopt.InputError, match=message):
        metaopt.run(tmp_path / "study.toml", out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


VALUES = st.recursive(
    st.booleans() | st.integers(-3, 9) | st.floats() | st.text(max_size=6) | st.dates(),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=4,
)


@settings(
    max_examples=200, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck)
)
@given(
    st.dictionaries(st.sampled_from(sorted([*declared(StudyTable), "sizes"])), VALUES, max_size=2),
    st.dictionaries(st.sampled_from(sorted(declared(DataTable))), VALUES, max_size=2),
)
def test_any_file_is_a_study_or_one_message(tmp_path, top, entry):
    values = {"data": [{"source": "synthetic", **entry}], **top}
    (tmp_path / "fuzz.toml").write_text(tomli_w.dumps(values), "utf-8")
    try:
        study = read_study(tmp_path / "fuzz.toml")
    except metaopt.InputError as error:
        assert "fuzz.toml" in str(error)
    else:
        with contextlib.suppress(metaopt.InputError):
            assert plan(study, make_setups(study))
