"""Installs the last commit in each way that a user can, and uses it outside the checkout.

`make installs` runs every case, and `make installs ONLY="sdist git"` some.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CASES = {
    "sdist": "the sdist",
    "git": "a git URL",
    "wheel": "the wheel, with the install and the home folder read-only",
    "lowest": "the wheel with all extras, and each dependency at its lower bound",
}
STUDY = """\
methods = ["ga", "rank-fusion"]
runs = 2
budget = 60

[[data]]
source = "flows.csv"
"""
NOBODY = 65534


def call(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, **options)


def uv(*arguments):
    call(sys.executable, "-m", "uv", "--quiet", *arguments)


def build(top):
    """The sdist and the wheel. The wheel comes from a checkout without links, as on Windows."""
    call("git", "clone", "--quiet", ROOT, top / "checkout")
    call("git", "clone", "--quiet", "-c", "core.symlinks=false", ROOT, top / "plain")
    uv("build", top / "checkout")
    uv("build", "--wheel", top / "plain")
    (sdist,) = (top / "checkout" / "dist").glob("*.tar.gz")
    wheels = [next((top / name / "dist").glob("*.whl")) for name in ("plain", "checkout")]
    names, from_sdist = (set(zipfile.ZipFile(each).namelist()) for each in wheels)
    assert names == from_sdist, names ^ from_sdist
    studies = {path.name for path in (top / "checkout" / "experiments").glob("*.toml")}
    shipped = {name.removeprefix("metaopt/experiments/") for name in names if "/experim" in name}
    assert shipped == {"__init__.py", *studies}, shipped
    assert {name.partition("/")[0] for name in names if ".dist-info/" not in name} == {"metaopt"}
    return sdist, wheels[0]


def use(venv, work, paper="showdown", **options):
    """The demo, a study file, a paper's study, and a detector that is saved and loaded again."""

    def metaopt(*arguments):
        print("  metaopt", *arguments, flush=True)
        printed = call(venv / "bin" / "metaopt", *arguments, stdout=subprocess.PIPE, **options)
        return printed.stdout

    (work / "study.toml").write_text(STUDY, "utf-8")
    (work / "flows.csv").write_bytes((ROOT / "tests/formats/1/flows.csv").read_bytes())
    metaopt("list")
    metaopt("demo", "--runs", "2", "--budget", "90")
    runs = json.loads(metaopt("run", "study.toml", "--json"))["runs"]
    assert {"ga", "rank-fusion"} <= {run["method"] for run in runs}
    runs += json.loads(metaopt("run", paper, "--size", "smoke", "--json"))["runs"]
    assert [run for run in runs if run["status"] != "complete"] == []
    metaopt("select", "flows.csv", "--budget", "60", "--out", "chosen")
    assert json.loads(metaopt("predict", "chosen", "flows.csv", "--json"))["rows"] == 120
    assert all((work / name / "report.html").exists() for name in ("demo", "study", "chosen"))


def check(case, top, sdist, wheel):
    venv, home, work = top / "venv", top / case / "home", top / case / "work"
    for folder in (home, work):
        folder.mkdir(parents=True)
    uv("venv", "--clear", "--python", sys.executable, venv)
    install = ("pip", "install", "--python", venv)
    if case == "lowest":
        bounds = ("--resolution", "lowest-direct", "-r", top / "checkout" / "pyproject.toml")
        uv(*install, *bounds, "--extra", "all")
    uv(*install, {"sdist": sdist, "git": f"git+{(top / 'checkout').as_uri()}"}.get(case, wheel))

    # No terminal and an ASCII locale. The cases share byte code, to save compiling it again.
    environment = {"PATH": os.defpath, "HOME": str(home), "TMPDIR": str(work), "LC_ALL": "C"}
    environment |= {"PYTHONUTF8": "0", "PYTHONPYCACHEPREFIX": str(top / "bytecode")}
    options = {"cwd": work, "env": environment}
    options |= {"stdin": subprocess.DEVNULL, "start_new_session": True}
    if case == "lowest":
        options["paper"] = "foica"  # it trains networks
    if case != "wheel":
        return use(venv, work, **options)

    if os.geteuid() == 0:  # root ignores the modes; the other user must be able to run PYTHON
        options |= {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        os.chown(work, NOBODY, NOBODY)
    locked = [home, *(Path(folder) for folder, _, _ in os.walk(venv))]
    for folder in locked:
        folder.chmod(0o555)
    use(venv, work, **options)
    assert list(work.glob("metaopt-kernels-*/*/*.nbc")), "the compiled kernels were not kept"
    for folder in locked:
        folder.chmod(0o755)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of: {', '.join(CASES)}")
    cases = parser.parse_args().cases or CASES
    if strangers := set(cases) - set(CASES):
        parser.error(f"no case {', '.join(strangers)}")
    with tempfile.TemporaryDirectory(prefix="metaopt-installs-") as name:
        top = Path(name)
        top.chmod(0o755)
        sdist, wheel = build(top)
        for case in cases:
            print(f"Installing {CASES[case]}", flush=True)
            check(case, top, sdist, wheel)
    print(f"These installs work: {', '.join(cases)}")


if __name__ == "__main__":
    main()
