import openpyxl
import pandas as pd
import pytest

from genomc.errors import InputError
from genomc.tables import clean_cell, has_columns, name_key, parse_number, read_table, read_tables

HEADER = has_columns(["id"], ["sire", "father"])
CELLS = [["a;1", "9.3", ""], ["b", "12", "x"]]


def read(tmp_path, text, **options):
    path = tmp_path / "herd.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_table(path, HEADER, "the columns id and sire", **options)


def workbook(tmp_path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "herd.XLSX")
    return tmp_path / "herd.XLSX"


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("id,sire,note\na;1,9.3,\nb,12,x\n", [2, 3]),
        ("\ufeffID, Sire ,note\r\na;1, 9.3\r\nb,12,x,,", [2, 3]),
        ('sep=;\rid;father;note\r"a;1";9.3\r;;\r  \rb;12;x\r', [3, 6]),
        ('Herd "B, 2024\n\nid\tsire\tnote\na;1\t9.3\t\n\nb\t12\tx\n', [4, 6]),
        ("id  sire note\na;1 9.3\nb   12 x\n", [2, 3]),
    ],
)
def test_every_spelling_gives_the_same_cells_by_row_and_by_block(tmp_path, text, lines):
    table = read(tmp_path, text)
    assert table.rows == list(zip(lines, CELLS, strict=True))
    assert table.column("sire", "father") == 1
    (block,) = table.blocks()
    rows = [(line, [clean_cell(cell) for cell in cells]) for line, *cells in block.itertuples()]
    assert [row for row in rows if any(row[1])] == table.rows


def test_a_workbook_and_a_dataframe_read_like_text(tmp_path):
    path = workbook(tmp_path, notes=[["see overleaf"]], herd=[["Herd"], ["id", "sire", "note"], *CELLS])
    table = read_table(path, HEADER, "")
    assert (table.sheet, table.rows) == ("herd", [(3, CELLS[0]), (4, CELLS[1])])
    frame = pd.DataFrame({"id": ["a;1", "b"], "sire": [9.3, 12.0], "note": [None, "x"]}).set_index("id")
    assert read_table(frame, HEADER, "").rows == [(2, CELLS[0]), (3, CELLS[1])]


def test_two_sheets_with_the_header_are_never_chosen_between(tmp_path):
    path = workbook(tmp_path, old=[["id", "sire"]], new=[["id", "sire"]])
    assert len(read_tables(path, HEADER, "")) == 2
    with pytest.raises(InputError, match="'old', 'new'"):
        read_table(path, HEADER, "")


@pytest.mark.parametrize("reader", ["stream", "blocks"])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("name,dam\n", "Expected the columns id and sire"),
        (b"id,sire\n\xe9,1\n", "not UTF-8"),
        ("id,sire\na,1\nb,9,3\n", "line 3: the row has more cells"),
        ("id,sire\na,1,,,,,7\nb,9\n", "line 2: the row has more cells"),
        ('id,sire\na,1\n"b,2\nc,3\n', "line 3: the row cannot be split"),
    ],
)
def test_faults_name_their_cause(tmp_path, text, message, reader):
    with pytest.raises(InputError, match=message):
        list(getattr(read(tmp_path, text), reader)())


def test_a_file_past_the_limit_or_a_repeated_column_is_refused(tmp_path):
    with pytest.raises(InputError, match="over the limit"):
        read(tmp_path, "id,sire\n", limit=4)
    with pytest.raises(InputError, match="two columns are named 'sire'"):
        read(tmp_path, "id,sire,Sire\n").column("sire")


def test_numbers_and_names():
    assert [parse_number(text) for text in ["9,3", "9.30E+00", "１２", ".5"]] == [9.3, 9.3, 12, 0.5]
    assert {parse_number(text) for text in ["", "nan", "inf", "1e999", "1_0", "1,2,3"]} == {None}
    assert name_key("Allele#1") == name_key(" allele_1") == "allele1"
