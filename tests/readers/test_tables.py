import openpyxl
import pytest

from scalebridge.readers.errors import ReadError
from scalebridge.readers.tables import read_table

LOADS = ("hydrostatic", "shear")


def read(tmp_path, content, by=None):
    (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    groups = read_table(tmp_path / "t.csv", LOADS, by).groups
    return {
        group: {name: values.round(6).tolist() for name, values in columns.items()} for group, columns in groups.items()
    }


@pytest.mark.parametrize(
    "content",
    [
        "mix,E [MPa]\nA,37400.5\nA,36100\nB,40000\n",
        "\ufeffTests of 3 May;;\r\n\r\nmix;no;E [GPa]\r\nA;1;37,4005\r\n;;\r\nA;2;36,1\r\nB;3;40\r\n\r\n",
        "Mix\te (MPa)\nA\t37 400,5\na \t36 100\nB\t40 000",
        'mix,"Young\'s modulus, GPa"\nA,"37,4005"\nA,"36,1"\nB,40\nMean,37.8',
        'mix,E_MPa\nA,"37,400.5"\nA,"36,100"\nB,4e4\nB,\n',
        "sep=;\nmix;E-Modul [N/mm²]\nA;37.400,5\nA;36.100\nB;40.000".encode("cp1252"),
        "mix|E / kN/mm2\nA|37.4005\nA|36.1\nmix|E / kN/mm2\nB|40".encode("utf-16"),
        "mix,E\n,GPa\nA,37.4005\nA,36.1\nB,40",
        "E [GPa],measured at 28 days\n\nmix,batch,E [GPa]\nA,1,37.4005\nA,1,36.1\nB,2,40",
    ],
)
def test_a_table_however_it_is_saved(content, tmp_path):
    assert read(tmp_path, content, by="MIX") == {"A": {"E": [37400.5, 36100]}, "B": {"E": [40000]}}


def test_other_kinds_of_column(tmp_path):
    assert read(tmp_path, "E [GPa]\n37,5\n36")[None] == {"E": [37500, 36000]}
    assert read(tmp_path, "ν;E (GPa)\n0,201;30,125")[None] == {"E": [30125], "nu": [0.201]}
    assert read(tmp_path, "Shear modulus [MPa],K [GPa],mass [g]\n12000,16,3")[None] == {"K": [16000], "G": [12000]}
    assert read(tmp_path, "W_hydrostatic [J],shear [N·mm]\n190,34000")[None] == {
        "hydrostatic": [190000],
        "shear": [34000],
    }


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    for title in ("May", "June"):
        sheet = book.create_sheet(title)
        for row in (["Results"], [], [None, "E [GPa]", "nu"], [None, 37.4, "0,2"], [], [None, len(title), 0.21]):
            sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(ReadError, match="--sheet"):
        read_table(tmp_path / "t.xlsx", LOADS)
    columns = read_table(tmp_path / "t.xlsx", LOADS, sheet_name="june").groups[None]
    assert (columns["E"].tolist(), columns["nu"].tolist()) == ([37400, 4000], [0.2, 0.21])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("title\nid,E [MPa]\n1,37000\n2,-36000", r"column 'E \[MPa\]', row 4: -36000 must be positive.*sign"),
        ("E [GPa]\n30\n-9999", "row 3: -9999 must be positive.*code for no result"),
        ("E [GPa],nu\n30,0.5", "row 2: 0.5 must be between"),
        ("id,E [GPa]\n1,30\n2,broken", "row 3: 'broken' is not a number"),
        ("id,E [GPa]\n1,30,5", "more cells than the header"),
        ("id;E [MPa]\n1;37.407", "decimal or thousands"),
        ('id,E [MPa]\n1,"37,407"', "decimal or thousands"),
        ("id;E [GPa]\n1;37,4\n2;36.1", "mixes decimal"),
        ("E\n37.4", "no unit"),
        ("E [GPa],E [MPa]\n30,30000", "same quantity"),
        ("nu\n0.2", "alone"),
        ("strength [MPa]\n30", "no heading like"),
        ("E [GPa]\n", "no row"),
        (b"PK\x03\x04broken", "damaged"),
    ],
)
def test_an_unclear_table_is_refused_with_the_cause(content, message, tmp_path):
    with pytest.raises(ReadError, match=message):
        read(tmp_path, content)
