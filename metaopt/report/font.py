"""A small cut of DejaVu Sans. Cutting the whole font anew for every PDF took half of a report."""

import atexit
import functools
import tempfile
from pathlib import Path

from fontTools import subset
from matplotlib import font_manager, get_data_path

_FAMILY = "DejaVu Sans Latin"
_CHARACTERS = "".join(map(chr, range(32, 127))) + "×–−…←↑→↓"


@functools.cache
def families() -> list[str]:
    """The fonts to draw with. A character that the cut lacks comes from the whole font."""
    options = subset.Options(layout_features=[], legacy_kern=True, notdef_outline=True)
    options.drop_tables += ["GPOS", "GSUB", "GDEF", "MATH", "FFTM"]
    font = subset.load_font(Path(get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), options)
    cutter = subset.Subsetter(options)
    cutter.populate(text=_CHARACTERS)
    cutter.subset(font)
    # By number: the family, the style, the full name and the PostScript name.
    names = {1: _FAMILY, 2: "Regular", 4: _FAMILY, 6: _FAMILY.replace(" ", "")}
    for record in font["name"].names:
        record.string = names.get(record.nameID, record.string)
    folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    atexit.register(folder.cleanup)
    font.save(path := Path(folder.name, "latin.ttf"))
    font.close()
    font_manager.fontManager.addfont(path)
    return [_FAMILY, "DejaVu Sans", "sans-serif"]
