"""The files of a report on disk."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from metaopt.core.files import replace_file

MANIFEST = ".report-files"


def replace_report(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write the files, and remove those of an earlier report that are not among them.

    Only what the manifest lists is ever removed, so the user's own files in the folder are safe.
    """
    manifest = folder / MANIFEST
    earlier = manifest.read_text("utf-8", "replace").splitlines() if manifest.exists() else []
    for name, content in files.items():
        replace_file(folder / name, content)
    for name in set(earlier).difference(files):
        if re.fullmatch(r"(figures|tables)/([a-z0-9-]+/)?[a-z0-9-]+\.[a-z]+", name):
            (folder / name).unlink(missing_ok=True)
    replace_file(manifest, "\n".join(files).encode())


def slugs(names: Iterable[object]) -> dict[object, str]:
    """A different file name for each name, safe on every system."""
    found: dict[object, str] = {}
    for name in names:
        slug = re.sub("[^a-z0-9]+", "-", str(name).lower())[:60].strip("-") or "unnamed"
        while slug in found.values() or re.fullmatch(r"con|prn|aux|nul|(com|lpt)\d", slug):
            slug += f"-{len(found) + 1}"
        found[name] = slug
    return found
