import numpy as np
import pandas as pd
import pytest

from metaopt.core.errors import InputError
from metaopt.data import load


@pytest.fixture
def read(write):
    """Loads a file whose one feature holds these cells."""

    def column(cells, **options):
        rows = [f'"{cell}";{"dos" if at % 3 else "benign"}' for at, cell in enumerate(cells)]
        return load(write("\n".join(["size;label", *rows, ""])), **options)

    return column


def test_odd_numbers_are_counted_by_column(read):
    data = read(["1.5", "Infinity", "-inf", "NaN", "", "#DIV/0!", "?", "1e300"])
    np.testing.assert_array_equal(data.X["size"], [1.5, *[np.nan] * 6, 1e300])
    assert "Missing cells: 4 (size 4)." in data.notes
    assert "Infinite cells, read as missing: 2 (size 2)." in data.notes
    assert "Cells too large for float32: 1 (size 1)." in data.notes


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["   46", "   1.2 M", "8.2M", "3 K"], [46, 1_200_000, 8_200_000, 3000]),
        (["80", "0x000b"], [80, 11]),
        (["12,5%", "100 %"], [0.125, 1]),
        (["1.234,5", "2.000", "0,25"], [1234.5, 2000, 0.25]),
        (["1,234.5", "2,000", "0.25"], [1234.5, 2000, 0.25]),
        (["1\u00a0234,5", "−2", "１２"], [1234.5, -2, 12]),
        (["TRUE", "false", "T", "F"], [1, 0, 1, 0]),
    ],
)
def test_spellings_of_numbers(read, cells, numbers):
    assert read(cells).X["size"].tolist() == numbers


def test_floats_are_read_exactly(read):
    values = np.random.default_rng(0).lognormal(0, 20, 500).tolist()
    assert read(map(repr, values)).X["size"].tolist() == values


def test_an_ambiguous_comma_is_not_guessed(read):
    with pytest.raises(InputError, match=r"'1,234'.*--decimal"):
        read(["7", "1,234"])
    assert read(["7", "1,234"], decimal=",").X["size"][1] == 1.234
    assert read(["7", "1,234"], decimal=".").X["size"][1] == 1234


@pytest.mark.parametrize(
    ("cells", "row"),
    [
        (["1", "oops", "3"], 2),
        (["oops", *range(50)], 1),
        ([*[0, 1] * 200, "oops"], 401),
        ([*range(30), *["oops"] * 70], 31),
        ([f"{n} ms" for n in range(30)], 1),
    ],
)
def test_a_stray_word_names_file_row_and_column(read, cells, row):
    place = rf"flows\.csv, row {row} \(line {row + 1}\), column 'size': '{cells[row - 1]}'"
    with pytest.raises(InputError, match=place):
        read(cells)


def test_the_line_of_a_stray_word_allows_for_dropped_rows(write):
    first = write("a,label\n1,dos\n", "first.csv")
    second = write("Title\na,label\n1,dos\n\na,label\n5,\n2,benign\noops,dos\n", "second.csv")
    with pytest.raises(InputError, match=r"second\.csv, row 4 \(line 8\)"):
        load([first, second])


@pytest.mark.parametrize(
    "levels", [["2", "4", "more"], ["3G", "4G"], ["-", "NA", "None", "http"], ["S", "s"]]
)
def test_levels_are_categories(read, levels):
    assert list(read(levels * 10).X["size"].cat.categories) == levels


def test_categories_on_request(read):
    assert read(["6", "17.0", "x"], categorical="SIZE").X["size"].tolist() == ["6", "17", "x"]


def test_a_frame_keeps_its_declared_categories():
    frame = pd.DataFrame(
        {
            "code": pd.Categorical([6, 17, None]),
            "count": pd.array([1, None, 3], "Int64"),
            "mixed": [1, "2.5", None],
            "up": [True, False, True],
            "label": [0, 1, 1],
        }
    )
    X = load(frame).X
    assert list(X["code"].cat.categories) == ["17", "6"]
    expected = [[1, 1, 1], [np.nan, 2.5, 0], [3, np.nan, 1]]
    np.testing.assert_array_equal(X[["count", "mixed", "up"]], expected)


def test_a_late_cell_proves_the_decimal_mark(write):
    rows = ["2"] * 300 + ["1,234"] * 100
    text = "rate;label\n" + "".join(f"{cell};{at % 2}\n" for at, cell in enumerate(rows))
    with pytest.raises(InputError, match="--decimal"):
        load(write(text))
    assert load(write(text + "0,5;1\n")).X["rate"].tolist()[-2:] == [1.234, 0.5]


def test_a_bound_among_a_few_numbers_is_a_level(flows):
    data = load(flows.assign(hops=["1", "2"] * 27 + ["3+"] * 6))
    assert list(data.X["hops"].cat.categories) == ["1", "2", "3+"]
