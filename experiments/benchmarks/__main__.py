"""Run every benchmark, or those named: `python -m experiments.benchmarks tree search`."""

import argparse
import subprocess
import sys

from experiments.benchmarks.harness import HERE, ROOT


def main() -> None:
    known = sorted(path.stem.removeprefix("bench_") for path in HERE.glob("bench_*.py"))
    parser = argparse.ArgumentParser(prog="python -m experiments.benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of: {', '.join(known)}")
    names = parser.parse_args().names or known
    if strangers := sorted(set(names) - set(known)):
        parser.error(f"no benchmark {', '.join(strangers)}; choose from {', '.join(known)}")

    # A process each, so that no benchmark inherits another's memory or threads.
    failed = []
    for name in names:
        command = [sys.executable, "-m", f"experiments.benchmarks.bench_{name}"]
        if subprocess.run(command, cwd=ROOT).returncode:
            failed.append(name)
    if failed:
        sys.exit(f"These benchmarks did not finish: {', '.join(failed)}")


if __name__ == "__main__":
    main()
