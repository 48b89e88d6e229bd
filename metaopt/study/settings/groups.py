"""Every setting of a study, declared once: its type, its default and its help.

The command's options, the Python keywords, the study file's keys and `docs/settings.md` all derive
from these groups. `--help` loads this module, so it imports nothing heavy.
"""

from collections.abc import Sequence
from functools import cache
from typing import Annotated as A
from typing import Any, Literal, NamedTuple, Required, TypedDict, get_args, get_origin

from annotated_types import Ge, Gt, Lt


class Setting(NamedTuple):
    """A setting's default and help, with the placeholder for its value in `--help`."""

    default: Any
    help: str
    metavar: str | None = None
    option: bool = True
    """Whether the command line has it."""


class Listed:
    """Marks a list that may also be given as one item, or as text with commas between the items."""

    def __get_pydantic_core_schema__(self, _: Any, handler: Any) -> Any:
        from metaopt.study.settings.checking import list_schema

        return list_schema(handler)


S = Setting
Names = A[Sequence[Any], Listed()]
Labelled = dict[str, Any] | Names
Count = A[int, Ge(1)]
Share = A[float, Gt(0), Lt(1)]
Points = A[float, Ge(0), Lt(100)]
Folds = A[int, Ge(2)] | Share


class Files(TypedDict, total=False):
    """Further data"""

    test: A[Any, S(None, "A test file, in place of a split.", "FILE")]
    benign_data: A[list[Any], S([], "A file of unlabelled benign flows.", "FILE")]
    attack_data: A[list[Any], S([], "A file of unlabelled attack flows.", "FILE")]


class TextFormat(TypedDict, total=False):
    """Text files"""

    separator: A[str | None, S(None, "The cell separator, where it is ambiguous.")]
    decimal: A[str | None, S(None, "The decimal mark, where it is ambiguous.")]
    encoding: A[str | None, S(None, "The text encoding, where it is ambiguous.")]


class Reading(TextFormat, total=False):
    """Reading the data"""

    label: A[str | None, S(None, "The label column.", "COLUMN")]
    benign: A[Names, S([], "The label values that mean benign.")]
    task: A[Literal["binary", "family", "attack"], S("binary", "The classes to tell apart.")]
    keep: A[Names, S([], "Columns to use although they look like identifiers.")]
    drop: A[Names, S([], "Columns to set aside.")]
    categorical: A[Names, S([], "Columns to read as categories although they hold numbers.")]
    sample: A[Count | None, S(None, "Use a stratified sample of this many rows.")]


class Protocol(TypedDict, total=False):
    """Splits and preprocessing"""

    protocol: A[
        Literal["holdout", "repeated", "nested"], S("holdout", "How the runs' splits vary.")
    ]
    split: A[str, S("stratified", "How test rows are chosen: stratified, time or group:COLUMN.")]
    test_size: A[Share, S(0.2, "The share of the distinct rows that is held out.")]
    outer_folds: A[int, Ge(2), S(5, "The folds of the nested protocol.")]
    duplicates: A[Literal["once", "keep"], S("once", "With keep, a split may part equal rows.")]
    preprocess: A[Names, S([], "Steps fitted inside each fold; see `metaopt list`.")]


class Fitness(TypedDict, total=False):
    """The fitness"""

    metric: A[Any, S("balanced_accuracy", "What a search maximises; see `metaopt list`.")]
    size_weight: A[float, Ge(0), Lt(1), S(0.01, "The weight of the subset's size in the fitness.")]
    folds: A[Folds | None, S(None, "Inner folds (3), or a validation share (0.2 when tuning).")]


class Constraints(TypedDict, total=False):
    """Constraints on the features"""

    require: A[Names, S([], "Features that every subset has.")]
    ban: A[Names, S([], "Features that no subset has; `shortcuts` names the known ones.")]
    min_features: A[Count | None, S(None, "The fewest features.")]
    max_features: A[Count | None, S(None, "The most features.")]
    n_features: A[Count | None, S(None, "Exactly this many features.")]
    groups: A[dict[str, Names], S({}, "Named groups of columns, chosen together.", "NAME=A,B")]
    costs: A[Any, S(None, "Costs by feature, or a CSV with columns feature and cost.", "FILE")]
    starts: A[list[Names], S([], "Subsets that every search scores first.", "A,B")]


class Selection(TypedDict, total=False):
    """Feature selection"""

    model: A[Any, S("tree", "The model that scores a subset; see `metaopt list`.")]
    objectives: A[Names, S([], "For Pareto fronts: error,size or missed,false_alarms,size.")]
    final_pick: A[bool, S(False, "Choose among a search's best subsets on fresh folds.")]
    tolerance: A[
        Points | None, S(None, "Pick the fewest features within so many points of the best.")
    ]
    rank_prepared: A[bool, S(False, "Run filters after preprocessing, not before.")]
    detectors: A[Labelled, S([], "The detectors to test; else the search's model.", "NAME")]


class TuningSearch(TypedDict, total=False):
    """Tuning"""

    space: A[Any, S(None, "The settings to search: a built-in space, or FILE.py:NAME.")]
    with_features: A[bool, S(False, "Search the features too.")]
    tune_rows: A[Count, S(20_000, "The most rows that the search trains on.")]
    fitness: A[str | None, S(None, "A paper's fitness: hhfa-cnn, hh-svm or hhipso-svm.")]


class Tuning(TuningSearch, total=False):
    """Tuning"""

    tune: A[Any, S(None, "Tune this detector, in place of choosing features.", "DETECTOR")]


class Function(TypedDict, total=False):
    """Test functions"""

    centre_bias: A[bool, S(False, "Run a test function again, with its optimum at the centre.")]


class Limits(TypedDict, total=False):
    """Limits of each search"""

    budget: A[Count | None, S(None, "Candidates, repeats included (1500; 50 when tuning).")]
    iterations: A[Count | None, S(None, "Iterations after the first population.")]
    timeout: A[A[float, Gt(0)] | None, S(None, "Seconds for each search.")]
    patience: A[Count | None, S(None, "Stop after this many iterations with no improvement.")]
    population: A[Count | None, S(None, "Agents, for every solver that has a population.")]
    seed: A[int, Ge(0), Lt(2**31), S(0, "The seed of the split, the folds and the first run.")]


class Testing(TypedDict, total=False):
    """Testing"""

    refits: A[Count, S(1, "Refits with other seeds, to show the spread.")]
    max_fpr: A[Share | None, S(None, "Set the alarm threshold for this false-alarm rate.")]


class Baselines(TypedDict, total=False):
    """Methods"""

    baselines: A[bool, S(True, "Add random search, and all features or the untuned detector.")]


class Methods(Baselines, total=False):
    """Methods"""

    methods: A[Labelled, S([], "Names from `metaopt list`, NAME(setting=value) or FILE.py:Class.")]


class WholeStudy(TypedDict, total=False):
    """The whole study"""

    runs: A[Count, S(10, "Runs of each method, with the seeds from `seed` on.")]
    reference: A[str | None, S(None, "The method that the others are tested against (the first).")]
    name: A[str | None, S(None, "The report's title.")]
    note: A[str | None, S(None, "A paragraph under the title.", option=False)]
    paper: A[dict[str, Any] | None, S(None, "The paper that the study reruns.", option=False)]
    style: A[dict[str, Any] | None, S(None, "How the report shows the study.", option=False)]


class Style(TypedDict, total=False):
    """The author's style"""

    ours: A[str | None, S(None, "Write paper/, with this method against the others.", "NAME")]
    methods: A[Names, S([], "The methods to show, in this order (all).")]
    labels: A[dict[str, str], S({}, "What to call each method.", option=False)]
    colours: A[dict[str, str], S({}, "Each method's colour.", option=False)]
    average: A[Literal["median", "mean"], S("median", "The average of the runs (paper/: mean).")]
    band: A[
        Literal["quartiles", "sd", "range", "none"],
        S("quartiles", "The band around a curve (paper/: none)."),
    ]
    x_axis: A[Literal["evaluation", "iteration", "seconds"], S("evaluation", "The curves' x axis.")]
    test_metric: A[str | None, S(None, "The main test metric (the search's).", "NAME")]
    significance: A[
        Literal["signed-rank", "rank-sum"], S("signed-rank", "The test used in paper/.")
    ]
    holm: A[bool, S(True, "Correct the p-values in paper/ for the number of rivals.")]
    rank_baselines: A[bool, S(False, "Rank the baselines too in paper/.")]


class Running(TypedDict, total=False):
    """Running"""

    out: A[Any, S(None, "The folder for the store and the report. A study resumes there.", "DIR")]
    jobs: A[int | None, S(None, "Cores to use (all). The results do not depend on it.")]
    scheduler: A[Any, S(None, "A Dask scheduler or client to run on.", "ADDRESS")]
    progress: A[bool, S(False, "Show a progress bar.", option=False)]


class Revising(TypedDict, total=False):
    """Revising and sharing out a study"""

    redo: A[Names, S([], "Replace this method's stored runs with new ones.", "NAME")]
    drop_method: A[Names, S([], "Remove this method and its results from the folder.", "NAME")]
    shard: A[str | None, S(None, "Run part I of N; `metaopt report` merges the parts.", "I/N")]


class Reduced(TypedDict, total=False):
    """Output"""

    reduced: A[Any, S(None, "Also write the data's rows with only the chosen columns.", "FILE")]


# The tables of a study file.


class OnData(Reading, Protocol, Fitness, Constraints, Testing, total=False):
    """What selection and tuning have in common."""


class Shared(OnData, Selection, Tuning, Function, Limits, Methods, total=False):
    """What a study sets for all its data sets, and each data set may set for itself."""


class DataTable(Shared, Files, total=False):
    """One data set"""

    source: A[Any, S(None, "Files, a folder, a known name or a test function.")]
    name: A[str | None, S(None, "What the report calls it.")]
    stand_in: A[str | None, S(None, "What stands in for the paper's data.")]
    paper_protocol: A[dict[str, Any] | None, S(None, "The settings in which the paper differs.")]
    published: A[list[dict[str, Any]], S([], "The paper's results.")]


class StudyTable(Shared, WholeStudy, total=False):
    """The top of a study file"""

    data: Required[A[list[DataTable], S([], "The data sets.")]]
    command: A[Literal["compare", "select", "tune"], S("compare", "The command that it repeats.")]


# The keywords and options of the commands.


class _Keywords(Files, OnData, Limits, Baselines, WholeStudy, Running, total=False):
    pass


class _Detector(TypedDict, total=False):
    detector: A[Any, S(None, "Another spelling of `detectors`.", option=False)]


class SelectKeywords(_Keywords, Selection, _Detector, Reduced, total=False):
    """The keywords of `select`."""


class TuneKeywords(_Keywords, TuningSearch, Reduced, total=False):
    """The keywords of `tune`."""


class CompareKeywords(_Keywords, Selection, _Detector, Tuning, Function, Revising, total=False):
    """The keywords of `compare`."""


COMMAND_DEFAULTS: dict[str, dict[str, Any]] = {
    "compare": {},
    "select": {"runs": 1, "baselines": False, "refits": 3, "final_pick": True}
    | {"detectors": ["lightgbm"], "tolerance": 0.25},
    "tune": {"runs": 1, "baselines": False},
}

# What `FeatureSelection`, scikit-learn, Optuna and the options call a setting.
OTHER_SPELLINGS = {
    "banned": "ban",
    "by": "split",
    "cv": "folds",
    "detector": "detectors",
    "estimator": "model",
    "feature_groups": "groups",
    "group": "groups",
    "max_rows": "tune_rows",
    "method": "methods",
    "methods": "method",
    "n_jobs": "jobs",
    "n_trials": "budget",
    "random_state": "seed",
    "required": "require",
    "row_groups": "split",
    "scoring": "metric",
    "solver": "methods",
    "start": "starts",
}


class Declared(NamedTuple):
    """One key of a table: the type with its bounds, and the rest of its declaration."""

    type: Any
    setting: Setting
    required: bool


@cache
def declared(table: type) -> dict[str, Declared]:
    """The keys of a group or table."""
    keys = {}
    for key, annotation in table.__annotations__.items():
        required = get_origin(annotation) is Required
        *parts, setting = get_args(get_args(annotation)[0] if required else annotation)
        keys[key] = Declared(A[*parts] if len(parts) > 1 else parts[0], setting, required)
    return keys


def with_defaults(table: type, values: Any) -> Any:
    """Every key of the table: its value in `values`, or else its default."""
    return {key: values.get(key, each.setting.default) for key, each in declared(table).items()}
