"""Sound files that look faulty, faulty ones that look sound, and batches too short to tell much."""

import fastexcel
import numpy as np
import polars as pl
import pytest

from evenhand.analyses.repair.spec import RepairSpec
from evenhand.errors import InvalidInput
from evenhand.files.parquet import save_frames
from evenhand.files.writing import write_table
from evenhand.tables import Notation, Table
from tests.files.test_formats import batch_of, halved
from tests.files.test_properties import blocks_of
from tests.files.untidy import as_parquet, as_xlsx

PEOPLE = "sex,age,pay\n" + "".join(f"{'mf'[n % 2]},{n},2\n" for n in range(100))
PAID = "Name;Sex;Team;Lohn\n" + "".join(
    f"P{n};{'wm'[n % 2]};IT;1.{n:03},00 €\n" for n in range(100)
)
NAMED = "name,sex,age\n" + "".join(f"n{n},m,{n}\n" for n in range(100))
NUMBERS = "id,age\n" + "".join(f"{n},{n}\n" for n in range(100))


def downloaded(table, format="csv"):
    path = table.source.with_suffix(".download")
    write_table(table, format, path, composed=False)
    return path.read_text()


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("place,2020\nx,5\ny,7\n", ["place", "2020"], 2),
        ("place,2020,2010\nx,5,6\ny,7,8\n", ["place", "2020", "2010"], 2),
        ("name,7\nx,yes\ny,no\n", ["name", "7"], 2),
        ("0\n5\n6\n", ["0"], 2),
        ("sex,0.5\n" + "m,1\nf,3\n" * 3, ["sex", "0.5"], 6),
        ("sex,hired\nm,hired\nf,rejected\n", ["sex", "hired"], 2),
        (",,score\na,x,1\nb,y,2\n", ["column_1", "column_2", "score"], 2),
        ("a,b,,\n1,2,x,y\n3,4,x,y\n", ["a", "b", "column_3", "column_4"], 2),
        ("country of birth\nUnited Arab Emirates\n", ["country of birth"], 1),
        (NAMED.replace("n0,m,0", "Ann,,unknown"), ["name", "sex", "age"], 100),
        (NAMED + "Sum Ting,f,30\n", ["name", "sex", "age"], 101),
        (NAMED + "Total,f,30\n", ["name", "sex", "age"], 101),
        ("id,rating,age\n1,Good,3\n2,Poor,4\n3,Average,\n", ["id", "rating", "age"], 3),
        ("sex,hired,kids\nm,1,1\nf,0,1\nm,0,0\n,0,2\n", ["sex", "hired", "kids"], 4),
        ("rating,sex\nAverage,\n" + "Average,m\n" * 30, ["rating", "sex"], 31),
        ("n\n1\n2\n3\n6\n", ["n"], 4),
        (PEOPLE + "m,50,9000\n", ["sex", "age", "pay"], 101),
        (PAID + "Chefin;w;;90.000,00 €\n", ["Name", "Sex", "Team", "Lohn"], 101),
        (PAID + "Summer;w;IT;52.450,00 €\n", ["Name", "Sex", "Team", "Lohn"], 101),
    ],
    ids=lambda value: value[-24:] if isinstance(value, str) else "",
)
def test_a_sound_file_is_not_refused(read, content, names, rows):
    for table in (read(content).table, batch_of(content).table):
        assert (table.names, table.height) == (names, rows)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PEOPLE + "Everyone,4950,200\n", "Row 102 looks like a total"),
        (PEOPLE + "Mean,49.5,2\n", "Row 102 looks like a total"),
        (PEOPLE + "Total,4950,200\nSource: HR,,\n", "Row 102 looks like a total"),
        (NUMBERS + ",4950\n", "Row 102 looks like a total"),
        (NAMED + "Male Total,,7\n" + "n,f,3\n" * 9, "Row 102 looks like a total"),
        (PAID + ";;;104.950,00 €\n", "Row 102 looks like a total"),
        (PAID + "Summe;;;90.000,00 €\n" + "Q;w;IT;900,00 €\n" * 9, "Row 102 looks like a total"),
        (PAID + "Durchschnitt;;;1.049,50 €\n", "Row 102 looks like a total"),
        (PAID + "Zwischensumme Frauen;w;IT;52.450,00 €\n", "Row 102 looks like a total"),
        (PAID + ";w;;52.450,00 €\n;m;;52.500,00 €\n", "Row 102 looks like a total"),
        (
            PAID + "Q;d;IT;10,00 €\n" * 70 + ";w;;52.450,00 €\n;d;;700,00 €\n",
            "Row 173 looks like a total",
        ),
        (PEOPLE + "\ufeff" + PEOPLE, "Row 102 repeats the header"),
        ("m,yes\nf,no\nm,no\nf,yes\n", "looks like data"),
        ("m,?,4\nf,3,5\nm,4,6\n", "looks like data"),
        ("0,1,m\n1,0,f\n1,1,m\n", "looks like data"),
        ("a,b\nJos\xe9,1\n".encode("cp1252"), "the byte E9 after 'Jos' cannot be read"),
    ],
    ids=lambda value: value[-24:] if isinstance(value, str) else "",
)
def test_a_faulty_file_does_not_pass(read, content, message):
    with pytest.raises(InvalidInput, match=message):
        batch_of(content)
    with blocks_of(200), pytest.raises(InvalidInput, match=message):
        read(content)


def test_what_is_in_doubt_but_read_is_noted(read):
    assert "Row 102 begins with 'Total'" in read(NAMED + "Total,f,30\n").notes[0]
    assert "give decimal=comma" in read("g\tpay\na\t1.234\nb\t950\n").notes[-1]


@pytest.mark.parametrize("repeats", [1, 100])
def test_a_marker_with_points_does_not_hide_the_decimal_mark(read, repeats):
    content = "a;b\n" + "1,5;1.234\nk.A.;k.A.\n" * repeats
    assert read(content, missing="k.A.").table.numbers("b")[0] == 1234


def test_one_column_may_have_decimal_commas():
    assert halved(batch_of("x\n1,5\n3\n"), "x").startswith(b"x;p;ok\n0,75;")


@pytest.mark.parametrize("repeats", [1, 2000])
def test_a_batch_of_one_column_keeps_its_empty_cells(repeats):
    batch = batch_of("x\n" + '1\n""\n\n2\n' * repeats)
    assert batch.table.cells("x").to_list() == ["1", None, None, "2"] * repeats
    assert batch.write(batch.table.frame()).decode() == "x\n" + '1\n""\n""\n2\n' * repeats


def test_one_row_with_semicolons_and_no_decimals_gets_decimal_commas():
    assert halved(batch_of("g;x\na;5\n"), "x") == b"g;x;p;ok\na;2,5;0,25;true\n"


def test_an_address_does_not_turn_a_decimal_into_thousands():
    with pytest.raises(InvalidInput, match="decimal=point"):
        batch_of("ip,x\n192.168.100.200,3.456\n").table.numbers("x")


def test_an_id_does_not_depend_on_the_rows_beside_it():
    alone, beside = "id;x\n12.345;1\n", "id;x\n12.345;1\n7;0,5\n"
    assert batch_of(alone).table.ids("id")[0] == batch_of(beside).table.ids("id")[0]


def test_a_written_number_is_never_in_doubt():
    notation = Notation(decimal_mark=",", doubtful_marks=".,")
    table = Table(pl.DataFrame({"x": ["1"]}), notation)
    cells = table.write_numbers("x", np.array([2.345]), whole=False)
    assert Table(cells.to_frame(), notation).numbers("x") == [2.345]


def test_new_floats_are_downloaded_with_the_datasets_decimal_mark(read, tmp_path):
    table = read("g;x\na;1,5\n").table
    scored = save_frames([table.frame().with_columns(p=0.25)], tmp_path / "t", table.notation)
    assert downloaded(scored) == "g;x;p\na;1,5;0,25\n"
    listed = as_parquet(pl.DataFrame({"answers": ["1,2"], "p": [0.25]}))
    assert downloaded(read(listed).table) == 'answers,p\n"1,2",0.25\n'


@pytest.mark.parametrize(
    ("last", "dtype"), [("7", pl.Float64), ("7.0", pl.String), ("x", pl.String)]
)
def test_whole_numbers_among_decimals_are_numbers_and_come_back_as_they_came(read, last, dtype):
    content = "g,x\n" + "a,12\n" * 15_000 + "a,12.5\na,3\n" * 40 + "a,0.5\n" * 900 + f"a,{last}\n"
    with blocks_of(5_000):
        table = read(content).table
    assert (table.cells("x").dtype, downloaded(table)) == (dtype, content)
    assert downloaded(read(table.source.read_bytes()).table) == content


def test_a_sheets_whole_numbers_stay_whole_beside_decimals(read):
    table = read(as_xlsx({"s": [["g", "x"], ["a", 2], ["b", 2.5]]})).table
    assert (table.cells("x").dtype, downloaded(table)) == (pl.Float64, "g,x\na,2\nb,2.5\n")


def test_a_short_column_of_ids_makes_no_groups_in_any_kind(read):
    profile = read(NAMED).table.profile
    with pytest.raises(InvalidInput, match="100 distinct values in 100 rows"):
        RepairSpec(kind="repair", dataset="d", sensitive=["name"], features=["age"]).checked(
            profile
        )


def test_a_sheets_numbers_are_never_read_as_thousands(read):
    book = as_xlsx({"s": [["x", "typed"], [1.234, "1,5"], [2.345, "1.000"]]})
    assert read(book).table.numbers("x").tolist() == [1.234, 2.345]
    table = read(book, decimal="comma").table
    assert [*table.numbers("x"), *table.numbers("typed")] == [1.234, 2.345, 1.5, 1000]


def test_a_sheets_numbers_go_back_as_numbers():
    answer = halved(batch_of(as_xlsx({"s": [["zip", "n", "x"], ["007", 4, 3]]})), "x")
    assert fastexcel.read_excel(answer).load_sheet(0).to_polars().row(0)[:3] == ("007", 4, 1.5)
