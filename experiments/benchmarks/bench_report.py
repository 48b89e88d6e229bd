"""Times the report of a synthetic study of a million evaluations, and of a single search."""

import tempfile

from experiments.benchmarks.harness import Table, timed
from experiments.benchmarks.synthetic_study import synthetic_study
from metaopt.report import write_convergence, write_report

SEARCHES = [f"solver-{number}" for number in range(1, 16)]


def main() -> None:
    table = Table("Reports, from a study in memory")
    million = {
        "1 data set x 45 runs": {"runs": 45},
        "5 data sets x 9 runs": {"runs": 9, "datasets": [f"synthetic {n}" for n in range(1, 6)]},
    }
    for shape, size in million.items():
        study = synthetic_study(SEARCHES, budget=1500, **size)
        with tempfile.TemporaryDirectory() as folder:
            report = timed(write_report, study, folder)
            work = f"{len(study.traces):,} evaluations, {shape}"
            table.at_most(work, report.wall, 60, "s")
            table.at_most("  its page", report.value.stat().st_size / 1e6, 10, "MB")
    with tempfile.TemporaryDirectory() as folder:
        single = synthetic_study(["ga"], ["all-features"], runs=1, budget=1500)
        table.at_most(
            "one search, as select writes it", timed(write_report, single, folder).wall, 5, "s"
        )
        default = synthetic_study(SEARCHES[:5], budget=1500)
        redraw = timed(write_convergence, default, folder)
        table.at_most("the convergence plot of a default compare", redraw.wall, 1, "s")


if __name__ == "__main__":
    main()
