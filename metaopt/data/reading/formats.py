"""Every kind of source as a series of blocks. A file's content tells its format."""

import codecs
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, TextIO, TypeAlias

import charset_normalizer
import pandas as pd

from metaopt.core.errors import InputError
from metaopt.data.known import recognise
from metaopt.data.reading import limits
from metaopt.data.reading.blocks import Block, ReadOptions, ahead
from metaopt.data.reading.delimited import BLOCKS_AT_ONCE, read_delimited
from metaopt.data.reading.files import ZIP, File
from metaopt.data.reading.structured import (
    FRAME,
    json_records,
    read_arff,
    read_frame,
    read_libsvm,
    read_matlab,
    read_parquet,
    read_records,
    read_workbook,
    xml_records,
)

Source: TypeAlias = File | pd.DataFrame
_HEAD_BYTES = 2**16
# A table has too few words to tell code pages by language, so the choice is kept small.
_ENCODINGS = ["utf_8", "utf_32", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
_XLS = b"\xd0\xcf\x11\xe0"
_ARFF = re.compile(r"^\s*@relation\b", re.IGNORECASE | re.MULTILINE)
_JSON = re.compile(r"((#|//|```).*\n\s*)*\{|\[\s*\{")
# Comments, rows with a label alone, and then a row such as `+1 3:0.5 7:2`.
_LIBSVM = re.compile(
    r"(#.*\n\s*)*([-+\d.]+\s*\n)*[-+\d.]+[ \t]+(qid:\d+\s+)?\d+:[-+\d.eE]+(\s+\d+:| *[#\r\n])"
)
_CAPTURE = "a packet capture. Turn it into flows first, with Zeek or CICFlowMeter"
_UNSUPPORTED = {
    (b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\xc3\xd4", b"\x4d\x3c\xb2\xa1", b"\n\r\r\n"): _CAPTURE,
    (b"\x0c\xa5",): "an nfcapd file. Export it with: nfdump -r FILE -o csv",
    (b"Date first seen  ", b"Date flow start  "): (
        "nfdump's screen listing. Export the flows with: nfdump -r FILE -o csv"
    ),
    (b"BZh9", b"\xfd7zXZ", b"7z\xbc\xaf", b"Rar!", b"\x28\xb5\x2f\xfd"): (
        "an archive other than gzip or zip. Unpack it first"
    ),
    (b"%PDF",): "a PDF document, not a table",
    (b"version https://git-lfs",): "a Git LFS pointer, not the data. Fetch it with: git lfs pull",
    (b"<!doctype html", b"<!DOCTYPE html", b"<!DOCTYPE HTML", b"<html", b"<HTML"): (
        "a web page (HTML), not a table. Download the raw file instead"
    ),
}


def read_blocks(source: Source, reading: ReadOptions) -> Iterator[Block]:
    """The data rows of a source. The next few blocks are parsed while the caller uses these."""
    return ahead(_data_blocks(source, reading), BLOCKS_AT_ONCE)


def _data_blocks(source: Source, reading: ReadOptions) -> Iterator[Block]:
    rows, known = 0, None
    blocks = _file(source, reading) if isinstance(source, File) else read_frame(source)
    for block in blocks:
        limits.check_columns(block.source, len(block.columns))
        known = known or recognise(list(block.columns))
        if len(block := block.data_rows(known, reading.notes)):
            yield replace(block, decimal=block.decimal or reading.decimal, start=rows)
            rows += len(block)
    if not rows:
        name = source.name if isinstance(source, File) else FRAME
        raise InputError(f"{name} has no data rows: it is empty, or holds only a header.")


def _file(file: File, reading: ReadOptions) -> Iterator[Block]:
    with file.open() as stream:
        head = stream.read(_HEAD_BYTES)
    for marks, what in _UNSUPPORTED.items():
        if head.startswith(marks) or head.lstrip().startswith(marks):
            raise InputError(f"{file.name} is {what}.")
    with file.open() as stream:
        if head.startswith(b"PAR1"):
            yield from read_parquet(file.name, _seekable(stream))
        elif re.match(rb"MATLAB \d\.\d MAT-file", head):
            yield from read_matlab(file.name, _seekable(stream))
        elif head.startswith((ZIP, _XLS)):
            yield read_workbook(file.name, _seekable(stream), reading)
        else:
            encoding = reading.encoding or _encoding(head)
            if encoding == "cp1252" and not reading.encoding:
                reading.notes["Files that are not UTF-8, read as cp1252 (see --encoding)"] += 1
            if codecs.lookup(encoding).name == "utf-8":
                encoding = "utf-8-sig"
            with io.TextIOWrapper(stream, encoding, errors="replace") as text:
                yield from _text(file.name, head.decode(encoding, "replace"), text, reading)


def _seekable(stream: IO[bytes]) -> IO[bytes]:
    return stream if stream.seekable() else io.BytesIO(stream.read())


def _encoding(head: bytes) -> str:
    # The head must stop between two characters, in any of the encodings.
    end = next((n for n in range(len(head) // 4 * 4, 0, -4) if head[n - 1] < 128), 0)
    fits = charset_normalizer.from_bytes(head[:end], cp_isolation=_ENCODINGS, threshold=2)
    # The library ranks by language, and would garble valid UTF-8 whose words look odd.
    best = max(fits, key=lambda each: "utf_8" in each.could_be_from_charset, default=None)
    return best.encoding if best else "utf_8"


def _text(name: str, head: str, text: TextIO, reading: ReadOptions) -> Iterator[Block]:
    head = head.lstrip("\ufeff").lstrip()
    if not head:
        raise InputError(f"{name} is empty.")
    # Random bytes are control characters, or private ones if they pass for UTF-16.
    if len(re.findall(r"[\x00-\x08\x0e-\x19\ue000-\uf8ff]", head)) > 2 + len(head) / 50:
        raise InputError(
            f"{name} is a binary file, not a table in a format that metaopt reads (CSV, TSV, JSON "
            "lines, ARFF, libsvm, Parquet, xlsx, .mat). If it is text, name its --encoding."
        )
    if _ARFF.search(head):
        return read_arff(name, text, reading)
    if _LIBSVM.match(head):
        return read_libsvm(name, text)
    if _JSON.match(head):
        records = json_records(name, text, head.startswith("["), reading)
        return read_records(name, records, reading, typed=True)
    if head.startswith(("<?xml", "<dataroot")):
        return read_records(name, xml_records(name, text), reading, typed=False)
    # UTF-8 needs no decoding, unless its lines end in a bare carriage return.
    as_bytes = text.encoding == "utf-8-sig" and ("\n" in head or "\r" not in head)
    return read_delimited(name, text.buffer if as_bytes else text, reading)
