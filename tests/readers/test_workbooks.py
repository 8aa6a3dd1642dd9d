import datetime
import zipfile

import openpyxl
import pytest
import xlwt

from scalebridge.readers.errors import ReadError
from scalebridge.readers.tables import Request, read_table

ROWS = [["Results"], [], [None, "no", "E [MPa]"], [None, 1, 37407.125], [None, 2, "37 600,5"], [None, 3, 38600]]
VALUES = [37407.125, 37600.5, 38600]


def xlsx(path, rows, change=lambda sheet: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    change(book.active)
    book.save(path)


def xls(path, rows):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Results")
    for number, row in enumerate(rows):
        for column, cell in enumerate(row):
            if cell == "#DIV/0!":
                sheet.row(number).set_cell_error(column, cell)
            elif cell is not None:
                sheet.write(number, column, cell)
    book.save(path)


def ods(path, rows):
    def cell(value):
        if isinstance(value, int | float):
            return f'<table:table-cell office:value-type="float" office:value="{value}"/>'
        text = f'<table:table-cell office:value-type="string"><text:p>{value}</text:p></table:table-cell>'
        return "<table:table-cell/>" if value is None else text

    body = "".join(f"<table:table-row>{''.join(map(cell, row or [None]))}</table:table-row>" for row in rows)
    # LibreOffice ends a formatted sheet like this.
    body += '<table:table-row table:number-rows-repeated="1048000">'
    body += '<table:table-cell table:number-columns-repeated="1024"/></table:table-row>'
    with zipfile.ZipFile(path, "w") as file:
        file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        file.writestr("META-INF/manifest.xml", "<manifest:manifest></manifest:manifest>")
        file.writestr("content.xml", f'<office:body><table:table table:name="A">{body}</table:table></office:body>')


def moduli(path, **request):
    return read_table(path, Request(**request)).groups[None]["E"].tolist()


@pytest.mark.parametrize("write", [xlsx, xls, ods])
@pytest.mark.parametrize("name", ["t.xls", "t.xlsx"])
def test_each_format_under_any_name_with_an_error_among_its_summaries(write, name, tmp_path):
    write(tmp_path / name, [*ROWS, [None, "Keskiarvo", sum(VALUES) / 3], [None, "Hajonta", "#DIV/0!"]])
    table = read_table(tmp_path / name, Request())
    assert (table.groups[None]["E"].tolist(), table.rows[None].tolist()) == (VALUES, [4, 5, 6])


def test_text_that_a_testing_machine_calls_xls(tmp_path):
    (tmp_path / "t.xls").write_text("no\tE [GPa]\n1\t37,4\n2\t37,6\n")
    assert moduli(tmp_path / "t.xls") == [37400, 37600]


def test_a_stored_number_is_never_thousands_and_names_its_group_as_shown(tmp_path):
    day = datetime.date(2024, 5, 3)
    xlsx(tmp_path / "t.xlsx", [["age", "cast", "fc [MPa]"], [7, day, 37.407], [28, day, 41.235]])
    groups = read_table(tmp_path / "t.xlsx", Request(column="fc", by="age")).groups
    assert {age: each["fc"].tolist() for age, each in groups.items()} == {"7": [37.407], "28": [41.235]}


def test_one_sheet_of_several(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    for title in ("May", "June"):
        sheet = book.create_sheet(title)
        for row in (["Results"], [], [None, "E [GPa]", "nu"], [None, 37.4, "0,2"], [], [None, len(title), 0.21]):
            sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(ReadError, match="choose one with --sheet"):
        moduli(tmp_path / "t.xlsx")
    with pytest.raises(ReadError, match=r"no sheet 'July'.*'May', 'June'"):
        moduli(tmp_path / "t.xlsx", sheet="July")
    assert moduli(tmp_path / "t.xlsx", sheet="june") == [37400, 4000]


@pytest.mark.parametrize(("cell", "value"), [("XFD1048576", None), ("C250000", None), ("F250000", " ")])
def test_a_far_formatted_cell_is_no_row(cell, value, tmp_path):
    def format_it(sheet):
        sheet[cell].value, sheet[cell].number_format = value, "0.00"

    xlsx(tmp_path / "t.xlsx", ROWS, format_it)
    assert moduli(tmp_path / "t.xlsx") == VALUES


def test_a_value_in_the_last_cell_is_refused_without_taking_the_caller_down(tmp_path):
    xlsx(tmp_path / "t.xlsx", ROWS, lambda sheet: sheet.cell(1_048_576, 16_384, "end"))
    with pytest.raises(ReadError, match="far below and to the right"):
        moduli(tmp_path / "t.xlsx")


def test_a_small_file_of_25_million_cells_is_refused(tmp_path):
    xlsx(tmp_path / "plain.xlsx", ROWS)
    with (
        zipfile.ZipFile(tmp_path / "plain.xlsx") as plain,
        zipfile.ZipFile(tmp_path / "t.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as large,
    ):
        for name in plain.namelist():
            start, mark, end = plain.read(name).partition(b"</sheetData>")
            with large.open(name, "w") as part:
                part.write(start)
                for _ in range(50_000 if mark else 0):
                    part.write(b"<row>" + b"<c><v>1</v></c>" * 500 + b"</row>")
                part.write(mark + end)
    with pytest.raises(ReadError, match="unpacks to more than"):
        moduli(tmp_path / "t.xlsx")


@pytest.mark.parametrize("write", [xlsx, xls])
def test_half_a_workbook_is_called_damaged(write, tmp_path):
    write(tmp_path / "t", ROWS)
    (tmp_path / "t").write_bytes((tmp_path / "t").read_bytes()[:1500])
    with pytest.raises(ReadError, match="damaged"):
        moduli(tmp_path / "t")


def test_per_cent_that_may_be_stored_as_fractions(tmp_path):
    def values(name):
        return read_table(tmp_path / name, Request(column="water")).groups[None]["water"].tolist()

    xlsx(tmp_path / "t.xlsx", [["no", "water [%]"], [1, 0.042], [2, 0.045]])
    with pytest.raises(ReadError, match=r"shows as 4\.2 %: save the sheet as CSV"):
        values("t.xlsx")
    (tmp_path / "t.csv").write_text("no,water [%]\n1,4.2%\n2,4.5%")
    xlsx(tmp_path / "t.xlsx", [["no", "water [%]"], [1, 4.2], [2, 4.5]])
    assert values("t.csv") == values("t.xlsx") == [4.2, 4.5]


def test_merged_cells(tmp_path):
    rows = [["mix", "E [MPa]"], ["A", 37400], [None, 36100], ["B", 41200], [None, 40300]]
    xlsx(tmp_path / "t.xlsx", rows, lambda sheet: [sheet.merge_cells(each) for each in ("A2:A3", "A4:A5")])
    found = read_table(tmp_path / "t.xlsx", Request(by="mix")).rows
    assert {mix: own.tolist() for mix, own in found.items()} == {"A": [2, 3], "B": [4, 5]}

    rows = [["mix", "E [MPa]"], [None, 1, 2], ["A", 37400, 36100], ["B", 41200, 40300]]
    xlsx(tmp_path / "t.xlsx", rows, lambda sheet: sheet.merge_cells("B1:C1"))
    with pytest.raises(ReadError, match="give each a row of its own"):
        read_table(tmp_path / "t.xlsx", Request())
