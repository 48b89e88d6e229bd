"""What an installed copy needs, and a checkout would not miss. `make installs` tries real ones."""

import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
from fnmatch import fnmatch
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
BUILD = PYPROJECT["tool"]["setuptools"]
FOLDERS = {
    ".".join([package, *marker.parent.relative_to(ROOT / top).parts]): marker.parent
    for package, top in BUILD["package-dir"].items()
    for marker in (ROOT / top).rglob("__init__.py")
    if not marker.parent.is_symlink()
}


def distribution(requirement):
    return re.match(r"[\w-]+", requirement)[0].lower().replace("_", "-")


def test_every_package_and_data_file_is_shipped():
    assert sorted(FOLDERS) == BUILD["packages"]
    patterns = ["*.py", *BUILD["package-data"]["*"]]
    files = [path for folder in FOLDERS.values() for path in folder.glob("*.*")]
    assert [path for path in files if not any(fnmatch(path.name, each) for each in patterns)] == []


def test_the_dependencies_are_what_the_source_imports():
    modules = set()
    for path in (path for folder in FOLDERS.values() for path in folder.glob("*.py")):
        source = path.read_text("utf-8")
        modules.update(re.findall(r'import_module\("(\w+)', source))
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                modules.update(each.name.partition(".")[0] for each in node.names)
            elif isinstance(node, ast.ImportFrom):
                modules.add(node.module.partition(".")[0])
    modules -= {*sys.stdlib_module_names, "metaopt", "distributed", "torch", "xgboost"}
    owners = packages_distributions()
    imported = {distribution(owners[module][0]) for module in modules}
    assert imported == set(map(distribution, PYPROJECT["project"]["dependencies"]))


@pytest.mark.skipif(sys.platform != "linux", reason="it hides the cache folder as Linux finds it")
@pytest.mark.parametrize("shared", [False, True])
def test_kernels_are_cached_privately_where_package_and_home_cannot_be_written(tmp_path, shared):
    package = shutil.copytree(
        ROOT / "metaopt" / "kernels",
        tmp_path / "metaopt" / "kernels",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    (package.parent / "__init__.py").touch()
    # Not even root can make a folder where a file is.
    blocked = package / "__pycache__"
    blocked.touch()
    lasting = tmp_path / f"metaopt-kernels-{os.getuid()}"
    if shared:
        lasting.mkdir()
        lasting.chmod(0o777)
    code = "from metaopt.kernels import compiling as c; print(c.kernel(c.step).stats.cache_path)"
    environment = {"HOME": str(blocked), "TMPDIR": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment)
    folder = Path(printed.decode().strip()).parent
    assert folder.parent == tmp_path and folder.stat().st_mode & 0o077 == 0
    assert (folder == lasting) != shared
