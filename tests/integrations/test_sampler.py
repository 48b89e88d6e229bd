"""metaopt's solvers as Optuna samplers."""

import functools
import math
import pickle

import numpy as np
import optuna
import pytest
from optuna.storages.journal import JournalFileBackend
from optuna.testing import pytest_samplers as optunas

from metaopt.core.identity import plain
from metaopt.integrations.optuna import Sampler, from_study, to_study
from metaopt.integrations.optuna.replay import Ticket

pytestmark = pytest.mark.usefixtures("quiet_optuna")


class TestOptunasOwnCases(
    optunas.BasicSamplerTestCase, optunas.RelativeSamplerTestCase, optunas.SingleOnlySamplerTestCase
):
    @pytest.fixture
    def sampler(self):
        return lambda: Sampler("hhfa", n_trials=20, seed=0)


class TestOptunasMultiObjectiveCases(optunas.MultiObjectiveSamplerTestCase):
    @pytest.fixture
    def sampler(self):
        return lambda: Sampler("nsga2", n_trials=20, seed=0)


def mixed(trial):
    rate = trial.suggest_float("rate", 1e-5, 1, log=True)
    layers = trial.suggest_int("layers", 1, 21, step=2)
    kind = trial.suggest_categorical("kind", ["a", "b", None])
    bias = trial.suggest_categorical("bias", [True, False])
    return (math.log10(rate) + 3) ** 2 + 0.3 * abs(layers - 7) + (kind != "b") + (not bias)


def awkward(trial):
    """Conditional, with a range that varies, and some trials pruned or failed."""
    value = mixed(trial)
    if trial.params["kind"] == "b":
        value += trial.suggest_float("share", 0, trial.params["layers"], step=0.5)
    if trial.number % 7 == 3:
        trial.report(value, 0)
        raise optuna.TrialPruned
    return math.nan if trial.number % 11 == 5 else value


def sphere(trial):
    return sum((trial.suggest_float(name, -5, 5) - 2) ** 2 for name in "xyz")


def run(objective, trials, solver="hhfa", seed=0, planned=None, jobs=1, **options):
    study = optuna.create_study(sampler=Sampler(solver, planned or trials, seed), **options)
    study.optimize(objective, n_trials=trials, n_jobs=jobs)
    return study


def tickets(study):
    return [trial.system_attrs.get("metaopt", {}).get("ticket") for trial in study.trials]


def plans(study):
    marks = [trial.system_attrs.get("metaopt", {}) for trial in study.trials]
    return [mark["plan"] for mark in marks if "plan" in mark]


def params(study):
    return [trial.params for trial in study.trials]


def test_hhfa_beats_optunas_random_sampler_at_50_trials():
    def randomly(seed):
        study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))
        study.optimize(mixed, n_trials=50)
        return study.best_value

    ours = [run(mixed, 50, seed=seed).best_value for seed in range(15)]
    assert np.median(ours) < 0.8 * np.median([randomly(seed) for seed in range(15)])


def test_maximising_mirrors_minimising():
    maximised = run(lambda trial: -mixed(trial), 30, direction="maximize")
    assert params(maximised) == params(run(mixed, 30)) != params(run(mixed, 30, seed=1))


def test_a_move_in_a_parameter_that_is_not_asked_for_costs_no_trial():
    def branching(trial):
        if trial.suggest_categorical("model", ["one", "three"]) == "one":
            return abs(trial.suggest_float("C", 0, 1) - 0.3)
        return 1 + sphere(trial)

    assert len({str(each) for each in params(run(branching, 50, "ga"))}) >= 36


def open_storage(kind, folder):
    if kind == "journal":
        return optuna.storages.JournalStorage(JournalFileBackend(str(folder / "study.log")))
    return f"sqlite:///{folder / 'study.db'}" if kind == "sqlite" else None


CHOICES = {
    "tuples": [(8,), (16,), (32, 16), ()],
    "lists": [[8], [16], [32, [16]], []],
    "dicts": [{"a": (1,)}, {1: 2}, {"a": 2}, {}],
    "missing": [None, math.inf, math.nan, 0],
    "objects": [object(), np.mean, int, np.int64(3)],
}


@pytest.mark.filterwarnings("ignore:Choices for a categorical")
@pytest.mark.parametrize(
    ("name", "kind"),
    [(name, "memory") for name in CHOICES]
    + [("tuples", "sqlite"), ("tuples", "journal"), ("dicts", "journal"), ("missing", "sqlite")],
)
def test_any_choices_are_searched_as_words_are(name, kind, tmp_path):
    def positions(choices, storage=None):
        def objective(trial):
            chosen = [trial.suggest_categorical(f"h{i}", choices) for i in range(4)]
            seen.append([list(map(id, choices)).index(id(each)) for each in chosen])
            return sum(at != 2 for at in seen[-1])

        seen = []
        return run(objective, 25, "ga", storage=storage), seen

    study, seen = positions(CHOICES[name], open_storage(kind, tmp_path))
    assert seen == positions(list("abcd"))[1]
    assert len(plans(study)) < 4
    result = from_study(study)
    found = result.candidates(), params(study), params(to_study(result))
    assert len({repr(plain(each)) for each in found}) == 1


def test_a_choice_of_0_or_1_is_not_taken_for_a_bit():
    study = run(lambda trial: trial.suggest_categorical("n", [0, 1]) + sphere(trial), 12)
    assert {type(each["n"]) for each in params(study)} == {int} and len(plans(study)) == 1


@pytest.mark.parametrize("kind", ["sqlite", "journal"])
def test_a_reloaded_study_carries_on_as_if_unbroken(kind, tmp_path):
    storage = functools.partial(open_storage, kind, tmp_path)
    run(awkward, 17, planned=24, storage=storage(), study_name="s")
    study = optuna.load_study(study_name="s", storage=storage(), sampler=Sampler("hhfa", 24, 0))
    study.optimize(awkward, n_trials=13)
    assert params(study) == params(run(awkward, 30, planned=24))


def test_a_pickled_study_carries_on_and_retries_the_trial_that_was_running():
    study = run(sphere, 10, "pymoo:de", planned=30)
    sphere(study.ask())
    study = pickle.loads(pickle.dumps(study))
    study.optimize(sphere, n_trials=15)
    assert params(study)[11:] == params(run(sphere, 25, "pymoo:de", planned=30))[10:]


def test_it_never_waits_and_outlasts_a_dead_worker():
    study = run(sphere, 1, "ga(population=4)", planned=100)
    early = [study.ask() for _ in range(6)]
    values = [sphere(trial) for trial in early]
    assert [bool(ticket) for ticket in tickets(study)[1:]] == [True] * 3 + [False] * 3
    for trial, value in zip(early[1:], values[1:], strict=True):
        study.tell(trial, value)
    study.optimize(sphere, n_trials=45)
    assert Ticket(*tickets(study)[-1]).batch > 0


@pytest.mark.parametrize("solver", ["hhfa", "ga"])
def test_sixteen_workers_end_within_twice_of_one(solver):
    def best(seed):
        study, running = optuna.create_study(sampler=Sampler(solver, 100, seed)), []
        for at in np.random.default_rng(seed).integers(16, size=100):
            running.append((trial := study.ask(), sphere(trial)))
            if len(running) == 16:
                study.tell(*running.pop(at))
        return min(study.best_value, *(value for _, value in running))

    alone = [run(sphere, 100, solver, seed).best_value for seed in range(5)]
    assert np.median([best(seed) for seed in range(5)]) < 2 * np.median(alone)


def waiting_trials(objective, solver, **options):
    """The trials without a row, of forty that begin while the solver's batch is out."""
    study = run(objective, 30, solver, planned=100, **options)
    for _ in range(40):
        objective(study.ask())
    return [t.params for t, row in zip(study.trials, tickets(study), strict=True) if not row][1:]


def test_waiting_workers_get_new_points_near_the_best_but_random_search_stays_random():
    def distances(solver):
        points = np.array([list(each.values()) for each in waiting_trials(sphere, solver)])
        assert len(np.unique(points, axis=0)) == len(points) > 20
        return np.median(((points - 2) ** 2).sum(axis=1))

    assert distances("pymoo:de") < 15 < 25 < distances("random")  # uniform points give 33


def test_waiting_workers_spread_along_the_front():
    def two(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 3)
        return x + y, 1 - x + y

    found = waiting_trials(two, "nsga2(population=10)", directions=["minimize"] * 2)
    assert np.median([each["y"] for each in found]) < 0.5 < np.ptp([each["x"] for each in found])


def test_a_lone_worker_gets_no_random_point_from_a_solver_that_only_repeats_itself():
    study = run(lambda t: sum(t.suggest_categorical(n, [False, True]) for n in "abcdefghijkl"), 90)
    values = [t.value for t, row in zip(study.trials, tickets(study), strict=True) if not row][1:]
    assert values and np.mean(values) < 4  # random masks have six bits on


def test_workers_that_load_the_study_for_each_trial_do_not_take_each_others_rows():
    storage = optuna.storages.InMemoryStorage()
    study = run(sphere, 1, storage=storage, study_name="s")
    for _ in range(8):
        sphere(optuna.load_study(study_name="s", storage=storage, sampler=Sampler(seed=0)).ask())
    # The second cannot tell the first from a lone worker that was stopped.
    assert len({tuple(each) for each in tickets(study)[2:]}) == 7


def test_two_processes_that_reach_for_one_row_do_not_both_get_it(monkeypatch):
    storage = optuna.storages.InMemoryStorage()
    study = run(sphere, 3, planned=100, storage=storage, study_name="s")
    other = optuna.load_study(study_name="s", storage=storage, sampler=Sampler(seed=0))
    first, second, store = study.ask(), other.ask(), storage.set_trial_system_attr

    def after_the_other(*arguments):
        monkeypatch.undo()
        sphere(second)
        store(*arguments)

    monkeypatch.setattr(storage, "set_trial_system_attr", after_the_other)
    sphere(first)
    assert first.params != second.params
    assert [bool(each) for each in tickets(study)[3:]] == [False, True]


def test_one_sampler_keeps_studies_of_one_name_apart():
    sampler = Sampler("hhfa", 20, 0)
    for objective in (sphere, mixed):
        study = optuna.create_study(sampler=sampler, study_name="s")
        study.optimize(objective, n_trials=20)
        assert params(study) == params(run(objective, 20))


def test_trials_copied_from_another_study_seed_the_population():
    copied = run(sphere, 40, planned=24).trials[20:]
    study = optuna.create_study(sampler=Sampler("hhfa", 24, 0))
    study.add_trials(copied)
    study.optimize(sphere, n_trials=3)
    assert plans(study)[-1]["starts"][0] == np.argmin([trial.value for trial in copied])


def test_a_retried_trial_is_not_taken_for_the_solvers_point():
    study = run(sphere, 1)
    kind = study.trials[0].distributions["x"]
    waiting = optuna.trial.TrialState.WAITING
    study.add_trial(
        optuna.trial.create_trial(state=waiting, params={"x": 4.5}, distributions={"x": kind})
    )
    study.optimize(sphere, n_trials=2)
    assert study.trials[1].params["x"] == 4.5
    assert [bool(each) for each in tickets(study)] == [False, False, True]


def test_threads_never_share_a_row():
    given = [tuple(each) for each in tickets(run(sphere, 60, jobs=3)) if each]
    assert len(set(given)) == len(given) > 10


def test_hyperband_does_not_hide_trials():
    pruner = optuna.pruners.HyperbandPruner(1, 9)

    def reporting(trial):
        trial.report(sphere(trial), 1)
        trial.should_prune()
        return sphere(trial)

    assert params(run(reporting, 25, pruner=pruner)) == params(run(sphere, 25))


def test_another_samplers_best_trials_seed_the_population_without_being_run_again():
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    study.optimize(sphere, n_trials=20)
    best = [trial.number for trial in sorted(study.trials, key=lambda trial: trial.value)[:5]]
    study.sampler = Sampler("ga(population=5)", 60, 0)
    study.optimize(sphere, n_trials=3)
    assert plans(study)[0]["starts"] == best
    assert Ticket(*tickets(study)[20]).batch == 1


def test_an_enqueued_trial_runs_as_given_and_joins_the_population():
    study = run(sphere, 10, planned=60)
    study.enqueue_trial({"x": 2, "y": 2, "z": 2.1})
    study.enqueue_trial({"x": -5})
    study.optimize(sphere, n_trials=3)
    assert study.best_trial.number == 10 and study.trials[11].params["x"] == -5
    assert plans(study)[-1]["starts"][0] == 10


def test_past_n_trials_it_restarts_from_the_best_trial():
    study = run(sphere, 45, "random", planned=20)
    assert [(plan["round"], len(plan["starts"])) for plan in plans(study)] == [
        (1, 1),
        (20, 1),
        (40, 1),
    ]


def test_a_range_that_varies_is_searched_without_restarts():
    def nested(trial):
        x = trial.suggest_float("x", 1, 5)
        return (x - 4) ** 2 + abs(trial.suggest_float("y", 0, x) - 3)

    study = run(nested, 150, "pso")
    assert len(plans(study)) <= 3 and study.best_value < 0.05


def test_a_small_space_may_run_out():
    assert run(lambda trial: trial.suggest_int("n", 0, 2), 15).best_value == 0


def test_a_multi_objective_solver_nears_the_front():
    def two(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 9)
        return x + y, x - y

    study = run(two, 150, "nsga2(population=10)", directions=["minimize", "maximize"])
    assert np.median([trial.params["y"] for trial in study.trials[-30:]]) < 1


def test_a_solver_that_spends_its_budget_on_repeats_goes_on_from_the_best_trials():
    study = run(lambda t: sum(t.suggest_int(name, 0, 4) for name in "abcd"), 50, "ga(population=6)")
    assert {len(plan["starts"]) for plan in plans(study)[1:]} == {6}
