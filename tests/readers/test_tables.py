import tracemalloc

import pytest

from scalebridge.readers.errors import ReadError
from scalebridge.readers.tables import Request, read_table

LOADS = ("hydrostatic", "shear")


def read(tmp_path, content, **request):
    (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    groups = read_table(tmp_path / "t.csv", Request(LOADS, **request)).groups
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
        "mix,E [GPa]\nA,３７．４００５\nA,36.1\nB,４０",
        "mix,E [GPa]\nA,37.4005\n,36.1\nB,40",
        "mix,E [GPa]\nA,37.4005\n〃,36.1\nB,40",
        "mix,no,E [GPa]\nA,,\n,1,37.4005\n,2,36.1\nB,,\n,3,40",
        "mix,E,unit\nA,37400.5,N/mm²\nA,36100,MPa\nB,40000,MPa",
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


@pytest.mark.parametrize(
    ("content", "column", "name", "unit"),
    [
        ("no;fc [MPa]\n1;41,5\n2;43", "fc", "fc", "MPa"),
        ("no;fc [MPa];fc [psi]\n1;41,5;6019\n2;43;6237", "FC (mpa)", "fc", "MPa"),
        ("Prüfbericht\n\nNr;Sekantenmodul [GPa]\n1;41,500\n2;43,000", "Sekantenmodul [GPa]", "Sekantenmodul", "GPa"),
        ("no,f_c_MPa,E [GPa]\n1,41.5,30\n2,43,31", "f_c", "f_c", "MPa"),
        ("no,E [GPa],nu\n1,41.5,0.2\n2,43,", "E", "E", "GPa"),
        ("no,Density / kg/m³\n1,41.5\n2,43", "density", "Density", "kg/m³"),
        ("no,density\n,kg/m3\n1,41.5\n2,43", "density [kg/m3]", "density", "kg/m3"),
        ("no,rebound number\n1,41.5\n2,43", "rebound number", "rebound number", ""),
        ("番号,圧縮強度（N/mm²）\n1,41.5\n2,43", "圧縮強度", "圧縮強度", "N/mm²"),
        ("e,E\n0.5,41.5\n0.6,43", "E", "E", ""),
    ],
)
def test_any_column_keeps_its_name_and_unit(content, column, name, unit, tmp_path):
    assert read(tmp_path, content, column=column) == {None: {name: [41.5, 43]}}
    assert read_table(tmp_path / "t.csv", Request(column=column)).columns[0].unit == unit


def test_a_column_that_is_not_there_is_answered_with_those_that_are(tmp_path):
    content = "Report 12\nspecimen;mass [g];operator;Sekantenmodul [GPa]\nZ1;8120;Kim;37,4\nZ2;8133;Lee;37,6"
    with pytest.raises(ReadError, match=r"--column: 'mass \[g\]', 'Sekantenmodul \[GPa\]'$"):
        read(tmp_path, content)
    with pytest.raises(ReadError, match=r"--column must name exactly one of the columns 'specimen', .* not 'fc'"):
        read(tmp_path, content, column="fc")


def test_three_digits_after_a_mark_need_a_word_from_the_table_or_the_user(tmp_path):
    content = "no;density [g/cm³];mass [kg]\n1;2,351;{}\n2;2,348;{}"
    assert read(tmp_path, content.format("8,1", "8,2"), column="density")[None] == {"density": [2.351, 2.348]}
    assert read(tmp_path, "no;ρ;fc\n1;2.350;41,2\n2;2.362;43,5", column="ρ")[None] == {"ρ": [2350, 2362]}
    with pytest.raises(ReadError, match="--set decimal=comma"):
        read(tmp_path, content.format(8, 9), column="density")
    assert read(tmp_path, content.format(8, 9), column="density", decimal="comma")[None]["density"] == [2.351, 2.348]
    assert read(tmp_path, content.format(8, 9), column="density", decimal="point")[None]["density"] == [2351, 2348]


@pytest.mark.parametrize("heading", ["V", "v", "V [-]"])
def test_a_column_v_is_no_poissons_ratio(heading, tmp_path):
    assert read(tmp_path, f"E [GPa],{heading}\n30,0.31\n32,0.29")[None] == {"E": [30000, 32000]}
    assert "head it `nu`" in read_table(tmp_path / "t.csv", Request()).notes[0]


def test_a_column_that_nobody_filled_in_costs_no_specimen(tmp_path):
    assert read(tmp_path, "no,E [GPa],nu\n1,30,\n2,32,-")[None] == {"E": [30000, 32000]}


def test_a_group_that_was_forgotten_is_not_taken_from_the_row_above(tmp_path):
    with pytest.raises(ReadError, match="row 4 is empty"):
        read(tmp_path, "mix,no,E [GPa]\nA,1,30\nA,2,32\n,3,41\nB,4,42", by="mix")


def test_a_mix_called_e_is_no_header(tmp_path):
    assert read(tmp_path, ",mix,E [GPa]\n0,D,30\n1,E,32\n2,F,35")[None] == {"E": [30000, 32000, 35000]}


@pytest.mark.parametrize(
    ("header_end", "row_end", "below"),
    [("," * 16_000, "", ""), ("," * 16_000, "," * 16_000, ""), ("", "", ",\n" * 250_000)],
    ids=["wide header", "wide rows", "empty rows"],
)
def test_empty_cells_cost_nothing(header_end, row_end, below, tmp_path):
    count = 3000 if header_end and not row_end else 10
    rows = "".join(f"{place},{30 + place % 7}{row_end}\n" for place in range(count))
    tracemalloc.start()
    try:
        assert len(read(tmp_path, f"no,E [GPa]{header_end}\n{rows}{below}")[None]["E"]) == count
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def test_too_many_cells_are_refused(tmp_path):
    with pytest.raises(ReadError, match="10,000,000 cells"):
        read(tmp_path, "E [GPa]" + "," * 16_000 + "remarks\n" + "30\n" * 5000)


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
        ("E\n5400000", "no unit, and may not be in MPa"),
        ("no,E,Unit\n1,4250,ksi\n2,4310,ksi", "no unit, and the table mentions ksi"),
        ("All moduli in kgf/cm²\nno,E\n1,325000\n2,331000", "no unit, and the table mentions kgf/cm²"),
        ("mix;E [GPa];;\n;1;2;3\nA;41,2;43,5;39,8\nB;42,2;44,5;40,8", "right of 'E .GPa.' has numbers, but no heading"),
        ("番号,E [GPa]\n普通、1,30".encode("cp932"), "no text in UTF-8, UTF-16 or Windows-1252"),
        ("E [GPa],G\n30,12130", "'G' has no unit, unlike the other"),
        ("id,E [GPa]\n1,30\n2,#####", "row 3: '#####' is not a number"),
        ("37.4\n37.6", "no row of headings"),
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
