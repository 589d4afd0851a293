import numpy as np
import polars as pl
import pytest

from evenhand.errors import InvalidInput
from evenhand.files.batch import read_batch
from evenhand.files.reading import ReadOptions
from tests.files.untidy import CLEAN, NAMES, NUMBERS, ROWS, UNTIDY, as_csv, as_xlsx


def assert_is_the_clean_table(table):
    assert [name.strip().lower() for name in table.names] == NAMES
    for at, name in enumerate(NAMES):
        cells = [row[at] for row in ROWS]
        if name in NUMBERS:
            np.testing.assert_array_equal(table.numbers(name), [float(c or "nan") for c in cells])
        else:
            categories = table.categories(name)
            assert [categories.keys[code] for code in categories.codes] == [
                c.lower() for c in cells
            ]


@pytest.mark.parametrize("form", UNTIDY)
def test_an_untidy_file_reads_as_the_clean_one(read, form):
    table = read(UNTIDY[form]).table
    assert_is_the_clean_table(table)
    summary = lambda c: (c.type, c.missing, c.distinct, c.min, c.max)  # noqa: E731
    assert [*map(summary, table.profile.columns)] == [
        *map(summary, read(CLEAN).table.profile.columns)
    ]


@pytest.mark.parametrize("form", sorted(UNTIDY.keys() - {"empty rows"}))
def test_an_untidy_batch_reads_as_the_clean_one_and_so_does_its_answer(form):
    body = UNTIDY[form].encode() if isinstance(UNTIDY[form], str) else UNTIDY[form]
    for _ in range(2):
        batch = read_batch(body, content_type=None, options=ReadOptions())
        assert_is_the_clean_table(batch.table)
        body = batch.write(batch.table.frame())


@pytest.mark.parametrize(
    ("form", "note"),
    [
        ("title", "Hiring in 2024"),
        ("empty rows", "Skipped 5 empty rows"),
        ("? for missing", "Column 'salary': read '?' as missing"),
        ("decimal commas", "decimal mark"),
        ("points for thousands", "1.234 is 1234"),
        ("trailing separator", "no name and no values"),
        ("xlsx laid out", "skipped 'about'"),
    ],
)
def test_what_was_skipped_or_interpreted_is_noted(read, form, note):
    assert note in " ".join(read(UNTIDY[form]).notes)


def test_a_clean_file_needs_no_notes(read):
    assert read(CLEAN).notes == []


_TOTAL = ["Total", "", "5000", "6000000", "70.1", "", ""]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (" \n\n", "empty"),
        ("a,b\n", "no rows"),
        ("[]", "no rows"),
        (as_csv([*ROWS, _TOTAL]), "Row 152 looks like a total"),
        (as_csv([*ROWS, ["", "Grand total:", *_TOTAL[2:]]]), "Row 152 looks like a total"),
        (as_csv([*ROWS[:9], ["Subtotal", *_TOTAL[1:]], *ROWS[9:]]), "Row 11 looks like a total"),
        ("g,n\na,1\nb,2\na,4\n,7\n", "Row 5 looks like a total"),
        ("g,n\na,1\nb,2\nTOTAL,3\n", "Row 4 looks like a total"),
        ("g,y\na,yes\nb,no\nTotal,\n", "Row 4 looks like a total"),
        (as_xlsx({"s": [NAMES, *ROWS, _TOTAL]}), "Row 152 looks like a total"),
        (as_csv([["", "", "years", "USD", "", "", ""], *ROWS]), "Row 2 looks like units"),
        (CLEAN + CLEAN, "Row 152 repeats the header"),
        (as_csv([*ROWS[:99], ROWS[99][:-1], *ROWS[100:]]), "Row 101 has 6 cells"),
        (as_csv([*ROWS[:99], [*ROWS[99], ""], *ROWS[100:]]), "Row 101 has 8 cells"),
        ("a,b,c\n1,2\n", "Row 2 has 2 cells"),
        ("a,b\n1,2,3\n4,5,6\n", "Row 2 has 3 cells"),
        ("a,b\nx,y,z\nu,v,w\n", "Row 2 has 3 cells"),
        ("a,b,c\nx,1,2\ny\nz\n", "Row 3 has 1 cell"),
        ('a,b\n1,"x\n2,y\n', "Row 2 .* quote that is not closed"),
        (CLEAN + 'male,"Wh"it"e",1,2,0.3,no,no\n', "Row 152 .* text after a closing quote"),
        ('"Di,""f"",1"\n"Ed,""m"",0"\n', "inside one pair of quotes"),
        ('"name,sex,hired"\n"Di,f,1"\n"Ed,m,0"\n', "inside one pair of quotes"),
        ('[{"a": 1} {"a": 2}]', "Row 2 is not an object in its place"),
        ('[{"a": 1},]', "more follows the rows"),
        ('[{"a": 1}] x', "Row 2 is not an object"),
        ("a,^a$\n1,2\n", "Rename column 2"),
        ('[{"a": 1, "a": 2}]', "Row 1 .* 'a' is a duplicate"),
        (CLEAN.partition("\n")[2], "looks like data.*`columns`"),
        (CLEAN.replace("\n", ""), "--data-binary"),
        ("a,b\nJos\xe9,1\n".encode("cp1252"), "not UTF-8.*`encoding`"),
        (CLEAN.encode() + b"male,White,1,2,0.3,no,no\n" * 9000 + b"\xff", "`encoding`"),
        (CLEAN.encode("utf-16-le"), "`encoding`"),
        (as_xlsx({"x": [NAMES, *ROWS], "y": [NAMES, *ROWS]}), "'x', 'y'. Name one with `sheet`"),
        ('{"rows": [{"a": 1}]}', "inside 'rows'"),
        ('{"a": [1, 2], "b": [3, 4]}', "array of rows"),
        ("[[1, 2]]", "Row 1 is not an object"),
        ('[{"a": 1}, {"a": }]', "Row 2 is not valid JSON"),
        ('[{"a": 1}', "closing bracket"),
        ('[{"a": "\\ud800"}]', "half a character"),
        (b"\x1f\x8b\x08", "archive .* cut short"),
        (UNTIDY["parquet"][:-30], "damaged"),
        (UNTIDY["xlsx"][:-30], "damaged"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "bytes",
)
def test_a_faulty_file_or_batch_is_refused_with_its_cause(read, content, message):
    with pytest.raises(InvalidInput, match=message):
        read(content)
    body = content.encode() if isinstance(content, str) else content
    with pytest.raises(InvalidInput, match=message):
        read_batch(body, content_type=None, options=ReadOptions())


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("loss,age\nPartial,30\nTotal,41\nNone,52\nTotal,23\n", ["loss", "age"], 4),
        ("loss,sex,age\nPartial,m,30\nNone,f,52\nTotal,f,23\n", ["loss", "sex", "age"], 3),
        ("sex,hired\na,1\na,0\nb,1\nb,1\n,0\n", ["sex", "hired"], 5),
        ("sex,age\na,20\nb,21\nb,19\n,70\n", ["sex", "age"], 4),
        (",a\n0,x\n1,y\n", ["column_1", "a"], 2),
        ("0,1,2\n5,6,9\n", ["0", "1", "2"], 1),
        ("place,2020,2021\nx,5,6\ny,7,8\n", ["place", "2020", "2021"], 2),
        ("full name\nAnn Lee\nBo Wu\n", ["full name"], 2),
        ("name, first;score\nLee, Ann;1\nWu, Bo;2\n", ["name, first", "score"], 2),
        ("a,b,c\n1,,\n2,,\n", ["a", "b", "c"], 2),
        ('size,n\n5" disk,1\n8" disk,2\n', ["size", "n"], 2),
        ("[id],^a\n1,2.5\n", ["[id]", "^a"], 1),
        ('[{"": 1, "b": "x"}]', ["", "b"], 1),
        ("PAR1,b\n1,2\n", ["PAR1", "b"], 1),
    ],
)
def test_an_odd_but_sound_file_is_read(read, content, names, rows):
    table = read(content).table
    assert (table.names, table.height) == (names, rows)
    assert [len(table.cells(name)) for name in names] == [rows] * len(names)


def test_a_stray_word_is_named_in_the_notes_and_on_use(read):
    file = read("n,g\n1,a\n2,b\nabout 3,a\n4,b\n")
    assert "row 4 has 'about 3'" in file.notes[0]
    with pytest.raises(InvalidInput, match="'n' must hold numbers, but row 4 has 'about 3'"):
        file.table.numbers("n")


def test_numbers_in_brackets_do_not_pass_for_categories(read):
    column = read("g,n\n" + "".join(f"a,({n}.5)\n" for n in range(9))).table.describe("n")
    assert (column.type, column.stray.row) == ("mixed", 2)


@pytest.mark.parametrize("repeats", [1, 200])
@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["$1,250.50", "$2,000"], [1250.5, 2000]),
        (["1.250,50 EUR", "2.000 EUR"], [1250.5, 2000]),
        (["12,5 %", "7 %"], [12.5, 7]),
    ],
)
def test_numbers_with_a_unit_show_the_decimal_mark(read, cells, numbers, repeats):
    content = as_csv([["a", cell] for cell in cells] * repeats, ["g", "n"])
    assert read(content).table.numbers("n").tolist() == numbers * repeats


@pytest.mark.parametrize(
    ("content", "point", "comma"),
    [
        ("g;n\na;1.234\n", 1.234, 1234),
        ("g;n\na;1,234\n", 1234, 1.234),
        ('g,n\na,"1,234"\n', 1234, 1.234),
    ],
)
def test_a_mark_that_could_be_either_waits_for_the_user(read, content, point, comma):
    file = read(content)
    assert "decimal=comma" in " ".join(file.notes)
    with pytest.raises(InvalidInput, match=r"row 2.*decimal=point or decimal=comma"):
        file.table.numbers("n")
    assert read(content, decimal="point").table.numbers("n") == [point]
    assert read(content, decimal=",").table.numbers("n") == [comma]


def test_a_list_in_a_cell_does_not_turn_decimals_into_thousands(read):
    assert read('n,answers\n1.234,"1,2"\n0.5,"2,3"\n').table.numbers("n").tolist() == [1.234, 0.5]
    with pytest.raises(InvalidInput, match="decimal=point"):
        read('n,answers\n1.234,"1,2"\n').table.numbers("n")


def test_a_file_with_both_decimal_marks_asks_which_is_meant(read):
    content = "version\tn\n1.2\t12,5\n"
    with pytest.raises(InvalidInput, match=r"row 2 has '12,5'.*decimal=comma"):
        read(content).table.numbers("n")
    assert read(content, decimal="comma").table.numbers("n") == [12.5]


def test_without_a_header_a_first_row_with_gaps_is_still_data(read):
    assert read("7,,,a\n1,2,3,b\n4,5,6,c\n", columns="w,x,y,z").table.height == 3


def test_missing_replaces_the_markers_and_none_is_a_category(read):
    content = "country,n\nNA,-999\nNone,2\n-,3\n"
    assert read(content).table.categories("country").names == ["-", "None"]
    table = read(content, missing="-,-999").table
    assert table.categories("country").names == ["NA", "None"]
    assert table.is_missing("n").tolist() == [True, False, False]
    assert table.describe("n").min == 2


def test_options_settle_what_a_file_cannot(read):
    assert read("a\nJos\xe9\n".encode("cp1252"), encoding="cp1252").table.cells("a")[0] == "Jos\xe9"
    assert_is_the_clean_table(read(UNTIDY["tabs"].encode("utf-16"), encoding="utf-16").table)
    assert_is_the_clean_table(read(as_csv(separator=":"), separator=":").table)
    assert_is_the_clean_table(read("a,b,c,d,e,f,g\n" + CLEAN, skip_rows=1).table)
    assert_is_the_clean_table(read(CLEAN.partition("\n")[2], columns=[",".join(NAMES)]).table)
    assert_is_the_clean_table(read(CLEAN, columns=NAMES).table)
    two = as_xlsx({"x": [["a", "b"], [1, 2]], "y": [NAMES, *ROWS]})
    assert_is_the_clean_table(read(two, sheet="Y").table)
    assert read(as_csv([*ROWS, _TOTAL]), keep_totals=True).table.height == 151
    with pytest.raises(InvalidInput, match="`columns` names 2"):
        read(CLEAN.partition("\n")[2], columns="a,b")
    with pytest.raises(InvalidInput, match="first row looks like one"):
        read(CLEAN, columns=list("abcdefg"))
    with pytest.raises(ValueError, match="not a text encoding"):
        ReadOptions(encoding="zip")


def test_the_files_as_published_hold_the_same_rows_as_the_tidy_ones(read, public_data):
    data = public_data / "data"
    adult = pl.read_csv(data / "adult.csv")
    for name, rows in [("adult.data", adult[:32_561]), ("adult.test", adult[32_561:])]:
        table = read((data / "as-published" / name).read_bytes(), columns=adult.columns).table
        assert table.cells("age").equals(rows["age"])
        assert table.cells("income").str.strip_suffix(".").equals(rows["income"])
        assert table.is_missing("workclass").tolist() == rows["workclass"].is_null().to_list()
    german = pl.read_csv(data / "german.csv").drop("sex")
    table = read((data / "as-published/german.data").read_bytes(), columns=german.columns).table
    assert table.frame().drop("risk").equals(german.drop("risk"))
