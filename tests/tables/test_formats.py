import gzip
import io
import zipfile
from xml.sax.saxutils import escape

import numpy as np
import pandas as pd
import pytest

from metaopt.core.errors import InputError
from metaopt.data import load
from metaopt.data.reading import delimited, limits


def csv(frame, **options):
    return frame.to_csv(index=False, **{"lineterminator": "\n", **options})


def inserted(frame, line, at=5):
    lines = csv(frame).splitlines()
    return "\n".join([*lines[:at], line, *lines[at:]]) + "\n"


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook(frame):
    def cell(value):
        if isinstance(value, str):
            return f'<c t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        return f"<c><v>{value}</v></c>"

    rows = [["Flows of March"], list(frame), *frame.itertuples(index=False)]
    body = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    link = '<Relationships><Relationship Id="r1" Type="{}" Target="{}"/></Relationships>'
    return zipped(
        {
            "[Content_Types].xml": "<Types/>",
            "_rels/.rels": link.format(f"{kind}/officeDocument", "xl/workbook.xml"),
            "xl/_rels/workbook.xml.rels": link.format(f"{kind}/worksheet", "sheet.xml"),
            "xl/workbook.xml": f'<workbook xmlns:r="{kind}"><sheets>'
            '<sheet name="flows" sheetId="1" r:id="r1"/></sheets></workbook>',
            "xl/sheet.xml": f"<worksheet><sheetData>{body}</sheetData></worksheet>",
        }
    )


ARFF = """% made up
@RELATION flows
@attribute duration real
@attribute\t'proto'\t{ 'tcp','udp' , 'icmp' }
@attribute bytes INTEGER
@attribute label {benign,dos,scan}
@data
"""
SPELLINGS = {
    "clean": csv,
    "tabs": lambda f: csv(f, sep="\t"),
    "bars": lambda f: csv(f, sep="|"),
    "decimal commas": lambda f: csv(f, sep=";", decimal=","),
    "quoted decimal commas": lambda f: csv(f, decimal=","),
    "digit groups": lambda f: csv(f.assign(bytes=f["bytes"].map("{:,}".format))),
    "byte-order mark": lambda f: csv(f).encode("utf-8-sig"),
    "utf-16": lambda f: csv(f, sep="\t", lineterminator="\r\n").encode("utf-16"),
    "utf-16 with no mark": lambda f: csv(f).encode("utf-16-le"),
    "utf-16, big end first": lambda f: csv(f).encode("utf-16-be"),
    "windows": lambda f: csv(f, lineterminator="\r\n"),
    "old mac": lambda f: csv(f, lineterminator="\r"),
    "no last line end": lambda f: csv(f).rstrip(),
    "spaces": lambda f: csv(f).replace(",", " , "),
    "spaces before quotes": lambda f: csv(f, quoting=1).replace(",", ", "),
    "label case": lambda f: csv(f).replace("benign", " BENIGN", 3).replace("dos", "DoS.", 1),
    "title": lambda f: "Flows of March\n\n" + csv(f),
    "padded title": lambda f: "Exported,2024,,\n,,,\n" + csv(f),
    "comments above": lambda f: "# by a, b, c, d\n" + csv(f),
    "commented header": lambda f: "# " + csv(f),
    "spaces after quotes": lambda f: csv(f, quoting=1).replace(",", " ,") + "\n",
    "excel hint": lambda f: "sep=;\n" + csv(f, sep=";"),
    "empty row": lambda f: inserted(f, ",,,"),
    "blank line": lambda f: inserted(f, "  "),
    "comment": lambda f: inserted(f, "# paused"),
    "repeated header": lambda f: inserted(f, "\ufeffDuration, proto,bytes,LABEL"),
    "units": lambda f: inserted(f, "s,,B,", at=1),
    "total": lambda f: csv(f) + "Total,,123,\n",
    "separator after rows": lambda f: csv(f).replace("\n", ",\n").replace(",\n", "\n", 1),
    "separator after all": lambda f: csv(f).replace("\n", ",\n"),
    "gzip": lambda f: gzip.compress(csv(f).encode()),
    "zip": lambda f: zipped({"a.csv": csv(f[:9]), "b.csv": csv(f[9:]), "README.txt": "Hello"}),
    "parquet": lambda f: f.to_parquet(),
    "parquet in gzip": lambda f: gzip.compress(f.astype({"proto": "category"}).to_parquet()),
    "json lines": lambda f: f.to_json(orient="records", lines=True),
    "json lines with a comment": lambda f: "// x\n" + f.to_json(orient="records", lines=True),
    "category case": lambda f: csv(f).replace("tcp", "TCP", 2),
    "category spelling": lambda f: csv(f).replace("udp", "udp.", 1).replace("tcp", "ｔｃｐ", 1),
    "json": lambda f: f.to_json(orient="records", indent=1),
    "arff": lambda f: ARFF + csv(f, header=False),
    "xlsx": workbook,
}


def assert_same(data, flows):
    expected = flows.drop(columns="label").astype({"proto": "category"})
    pd.testing.assert_frame_equal(data.X, expected, check_exact=True)
    assert data.y.tolist() == (flows["label"] != "benign").tolist()
    assert data.attack_types.tolist() == flows["label"].tolist()


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_clean_table(write, flows, spelling):
    assert_same(load(write(SPELLINGS[spelling](flows))), flows)


@pytest.mark.parametrize(
    ("spelling", "note"),
    [
        ("empty row", "Empty rows dropped: 1."),
        ("blank line", "Empty rows dropped: 1."),
        ("comment", "Comment and summary lines skipped: 1."),
        ("repeated header", "Repeats of the header dropped: 1."),
        ("total", "Comment and summary lines skipped: 1."),
        ("title", "Lines above the table skipped: 2."),
        ("label case", "Labels in another letter case, merged: 4."),
    ],
)
def test_each_drop_is_counted(write, flows, spelling, note):
    assert note in load(write(SPELLINGS[spelling](flows))).notes


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_accents_survive(write, flows, encoding):
    text = csv(flows.rename(columns={"duration": "durée"})).replace("udp", "né")
    data = load(write(text.encode(encoding)))
    assert data.X.columns[0] == "durée"
    assert "né" in data.X["proto"].cat.categories


def test_options_override_what_is_found(write, flows):
    text = csv(flows, sep=":", decimal=",").replace("udp", "удп").encode("cp1251")
    data = load(write(text), separator=":", decimal=",", encoding="cp1251")
    assert_same(data, flows.replace("udp", "удп"))


def test_frames_and_arrays(flows):
    before = flows.copy()
    assert_same(load(flows.set_axis(range(60, 0, -1))), flows)
    assert_same(load((flows.drop(columns="label"), flows["label"])), flows)
    pd.testing.assert_frame_equal(flows, before)
    X = np.array([[1.5, np.inf], [2.0, 3.0]])
    data = load((X, [False, True]))
    assert (list(data.X), data.y.tolist()) == (["x0", "x1"], [0, 1])
    assert np.isnan(data.X["x1"][0])
    assert X[0, 1] == np.inf
    with pytest.raises(InputError, match="2 rows"):
        load((X, [0, 1, 1]))


def test_a_folder_is_aligned_by_name(write, flows):
    write(flows[:20], "week/a.csv")
    write(csv(flows[20:].iloc[:, ::-1].rename(columns=str.upper), sep=";"), "week/b.csv")
    folder = write("notes", "week/README.md").parent
    assert_same(load(folder), flows)
    write(flows.drop(columns="bytes"), "week/c.csv")
    with pytest.raises(InputError, match=r"c\.csv lacks the column 'bytes'"):
        load(folder)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("size", [8, 61, 97, 250])
def test_blocks_may_end_anywhere(write, flows, monkeypatch, line_end, size):
    monkeypatch.setattr(delimited, "HEAD_BYTES", 400)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", size)
    monkeypatch.setattr(delimited, "_BYTES_A_COLUMN", 1)
    text = csv(flows.replace("udp", 'two\n"lines", here'), lineterminator=line_end)
    assert_same(load(write(text)), flows.replace("udp", 'two "lines", here'))
    with pytest.raises(InputError, match=r"row 61 \(line 62\), column 'bytes'"):
        load(write(csv(flows, lineterminator=line_end) + f"1,tcp,many,dos{line_end}"))
    with pytest.raises(InputError, match="line 51: the row has 5 cells"):
        load(write(inserted(flows, "1,tcp,2,3,dos", at=50).replace("\n", line_end)))


def test_a_file_without_a_header_loses_no_row(write, flows):
    data = load(write(csv(flows, header=False)))
    assert (len(data), list(data.X)) == (60, ["x0", "x1", "x2"])


def test_numbered_columns_are_a_header(write, flows):
    data = load(write(flows.set_axis([0, 1, 2, 3], axis=1)))
    assert (len(data), list(data.X)) == (60, ["0", "1", "2"])


BROKEN = {
    "is empty": lambda f: " \n",
    "no data rows": lambda f: csv(f[:0]),
    "binary file": lambda f: np.random.default_rng(0).bytes(4000),
    "is a binary": lambda f: bytes(5000),
    "packet capture": lambda f: b"\xd4\xc3\xb2\xa1" + bytes(40),
    "web page": lambda f: "\n<!DOCTYPE html><html>Sign in</html>",
    "LFS pointer": lambda f: "version https://git-lfs.github.com/spec/v1\n",
    "single column": lambda f: "Dear all\nhere are the flows\nRegards\n",
    "line 61: the row has 2 cells.*truncated": lambda f: csv(f).rsplit(",", 2)[0],
    "stops at 'ben'.*truncated": lambda f: csv(f) + "1,tcp,2,ben",
    "line 6: the row has 5 cells": lambda f: inserted(f, "1,tcp,2,3,dos"),
    "line 6: a quotation mark": lambda f: inserted(f, '1,tcp,2,"dos'),
    "truncated or damaged .Compressed": lambda f: gzip.compress(csv(f).encode())[:-30],
    "truncated or damaged .File": lambda f: zipped({"a.csv": csv(f)})[:-30],
    "damaged Parquet": lambda f: f.to_parquet()[:-30],
    "line 60: not a whole JSON": lambda f: f.to_json(orient="records", lines=True)[:-9],
    "not valid ARFF": lambda f: ARFF + "1,tcp\n",
    "holds no data files": lambda f: zipped({"README": "Hello"}),
}


@pytest.mark.parametrize("cause", BROKEN)
def test_a_broken_file_names_its_cause(write, flows, cause):
    with pytest.raises(InputError, match=rf"flows\.csv.*{cause}"):
        load(write(BROKEN[cause](flows)))


def test_a_missing_file_suggests_the_nearest(write, flows):
    write(flows)
    with pytest.raises(InputError, match=r"does not exist.*'flows\.csv'"):
        load("flow.csv")
    with pytest.raises(InputError, match="'nsl-kdd'"):
        load("nls-kdd")


def test_limits(write, flows, monkeypatch):
    with pytest.raises(InputError, match="100,001 columns"):
        load(write("a," * limits.COLUMNS + "label\n"))
    monkeypatch.setattr(limits, "CATEGORIES", 2)
    with pytest.raises(InputError, match="'proto' has 3 categories"):
        load(flows.assign(label=[0, 1] * 30))
    monkeypatch.setattr(limits, "ANY_RATIO_BYTES", 2**20)
    repetitive = "a,label\n" + "1,0\n" * 2**20
    for packed in (gzip.compress(repetitive.encode()), zipped({"a.csv": repetitive})):
        with pytest.raises(InputError, match="decompresses to over 1 MiB"):
            load(write(packed))
    monkeypatch.setattr(limits, "LINE_BYTES", 2**20)
    with pytest.raises(InputError, match="line longer"):
        load(write("a" * 2**22))


@pytest.mark.parametrize("separator", [";", "\t"])
@pytest.mark.parametrize("cell", ["['a', 'b', 'c']", '["a","b","c"]'])
def test_lists_in_cells_do_not_hide_the_separator(write, flows, separator, cell):
    data = load(write("A title\n" + csv(flows[:8].assign(tags=cell), sep=separator)))
    assert data.X["tags"].tolist() == [cell] * 8


@pytest.mark.parametrize("word", ["攻击", "удп", "ï¿½"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be"])
def test_other_scripts_survive_in_a_long_file(write, flows, word, encoding):
    many = pd.concat([flows] * 60).replace("udp", word)
    assert load(write(csv(many).encode(encoding))).X["proto"].tolist() == many["proto"].tolist()


def test_a_mangled_byte_order_mark_is_not_part_of_a_name(write, flows):
    assert_same(load(write("ï»¿" + csv(flows))), flows)


def test_truncated_utf16_is_called_truncated(write, flows):
    with pytest.raises(InputError, match="truncated"):
        load(write(csv(flows).rsplit(",", 2)[0].encode("utf-16")[:-1]))


def test_years_are_a_header(write, flows):
    yearly = pd.DataFrame(dict.fromkeys((2001, 2002, 2003), flows["duration"] + 1))
    data = load(write(yearly.assign(kind=flows["label"])))
    assert (len(data), list(data.X)) == (60, ["2001", "2002", "2003"])


def test_a_file_of_words_without_a_header_loses_no_row(write, flows):
    data = load(write(csv(flows[["proto", "label"]].assign(x=["a", "b"] * 30), header=False)))
    assert (len(data), list(data.X)) == (60, ["x0", "x2"])


def test_zeeks_other_logs_are_passed_over(write, flows):
    write("query,answer\na,b\n", "logs/dns.01.log")
    assert_same(load(write(flows, "logs/conn.log").parent), flows)


def test_a_wide_table_keeps_its_values(flows):
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 120))).add_prefix("f")
    pd.testing.assert_frame_equal(load(wide.assign(label=flows["label"])).X, wide, check_exact=True)


def test_nested_json_gives_a_column_for_each_leaf(write):
    line = '{"flow": {"bytes": %d, "tcp": {"syn": true}}, "label": "%s"}\n'
    data = load(write(line % (7, "dos") + line % (9, "benign")))
    assert data.X.to_dict("list") == {"flow.bytes": [7, 9], "flow.tcp.syn": [1, 1]}
    with pytest.raises(InputError, match="nested too deeply"):
        load(write('{"a":' * 5000))


def test_text_that_cannot_be_decoded_is_refused(write, flows):
    with pytest.raises(InputError, match=r"flows.csv is not valid text.*--encoding"):
        load(write(flows), encoding="utf-16")
    with pytest.raises(InputError, match="not valid text"):
        load(write('{"payload": "\\ud800", "label": "dos"}\n'))


def test_joined_zeek_logs_must_have_the_same_fields(write):
    log = "#fields\t{}\tlabel\n1\t2\tbenign\n3\t4\tdos\n#close\n"
    assert len(load(write(log.format("a\tb") * 2))) == 4
    with pytest.raises(InputError, match="#fields differ"):
        load(write(log.format("a\tb") + log.format("b\ta")))
