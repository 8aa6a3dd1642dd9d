"""In these tables `|` ends a row, and `*` starts each row that is no specimen."""

import pytest
from summary_tables import WORDS, outcomes

from scalebridge.readers.errors import ReadError
from scalebridge.readers.tables import Request, read_table

THREE = "no;E [GPa]|1;37,4|2;37,6|3;38,6"


def kept(tmp_path, table, **request):
    (tmp_path / "t.csv").write_text(table.replace("*", "").replace("|", "\n"), "utf-8")
    return sorted(row for rows in read_table(tmp_path / "t.csv", Request(**request)).rows.values() for row in rows)


def specimens(table):
    return [number for number, row in enumerate(table.split("|")[1:], 2) if row and row[0] != "*"]


@pytest.mark.parametrize(
    "table",
    [
        f"{THREE}|*Average (n=3);37,87|*S.D.;0,64",
        f"{THREE}|*Mittelwerte:;37,87|*Standardabweichung:;0,64",
        f"{THREE}|*Mittelwerte:;37,87",
        f"{THREE}|*;37,87",
        f"{THREE}|*Keskiarvo;37,9",
        f"{THREE}|*Átlag;38",
        f"{THREE}|*x̄;37,9|*s;0,6|*V;1,7 %",
        f"{THREE}|*Szórás;0,52",
        f"{THREE}|*Összeg;113,6|*Darab;3",
        f"{THREE}|*Pienin;37,4|*Suurin;38,6|*Mediaani;37,6",
        f"{THREE}|*平均;37,87|*標準偏差;#DIV/0!|*変動係数;#WERT!",
        f"{THREE}|*Mean;36,2",
        f"{THREE}|*Snitt;37,9 ± 0,6",
        "no;E [GPa]|*Keskiarvo;37,87|*Hajonta;0,64||1;37,4|2;37,6|3;38,6",
        "no;E [MPa]|Z4;37407|Z5;37857|Z6;38596|*Ortalama;38000",
        "E [GPa]|37,4|37,6|38,6|*37,87",
        "E [GPa]|37,4|37,6|38,6|*37,9|*0,6",
        "mix;id;E [GPa]|M1;1;34,8|M1;2;34,0|M1;3;35,6|*Mean;;35,0|M2;1;36,8|M2;2;40,6|M2;3;38,7|*Mean;;38,5",
        "no;mass;load;E [GPa]|*1;2;3;4|1;8,1;927;41,2|2;8,15;979;43,5|3;8,05;896;39,8",
        "no;E [GPa]|M1-I;37,4|M1-II;37,6|M1-III;38,6|*M1-Mean;37,9",
        "no;E [GPa]|I;37,4|II;37,6|III;38,6|*Střed;37,9",
        "core;E [GPa];nu|north;37,4;0,21|south;37,6;0,19|roof;38,6;0,18|*Keskiarvo;37,9;0,193",
        "no;E [GPa];nu|1;37,4;0,2|2;37,6;0,21|*3;40,1;|4;38,6;0,19|*Keskiarvo;38,4;0,2",
        "no;E [GPa]|A-1;30,1|A-2;31,2|A-3;30,6|B-1;40,3|B-2;42,0|B-3;41,1|*Keskiarvo A;30,6|*Keskiarvo B;41,1",
        "no;E [GPa]|M1-1;30,1|M1-2;31,2|M1-3;30,6|M2-1;40,3|M2-2;42,0|M2-3;41,1|*Mean M1;30,6|*Mean M2;41,1",
        "E [GPa];no|37,4;1|37,6;2|38,6;3|*37,9;Keskiarvo",
    ],
)
def test_a_summary_is_no_specimen(table, tmp_path):
    assert kept(tmp_path, table) == specimens(table)


@pytest.mark.parametrize("by", [None, "mix"])
@pytest.mark.parametrize(
    "rows",
    [
        "A;1;30,1|A;2;31,2|A;3;30,9|*A;Átlag;30,7|B;1;40,3|B;2;42,0|B;3;41,5|*B;Átlag;41,3|*;Átlag;36,0",
        "A;1;30,1|A;2;31,2|A;3;30,9|*;;30,7||B;1;40,3|B;2;42,0|B;3;41,5|*;;41,3",
        "*A;;30,7|A;1;30,1|A;2;31,2|A;3;30,9|*B;;41,3|B;1;40,3|B;2;42,0|B;3;41,5",
        "A;;30,1|A;;31,2|A;;30,9|*Átlag;;30,7|B;;40,3|B;;42,0|B;;41,5|*Átlag;;41,3",
        "A;1;30,1|B;2;40,3|A;3;31,2|B;4;42,0|A;5;30,9|B;6;41,5|*A;Átlag;30,7|*B;Átlag;41,3",
        "A;1;30,1|A;2;31,2|*A;Mean;30,65|*A;SD;0,78|B;1;40,3|*B;Mean;40,3|*B;SD;#DIV/0!",
    ],
)
def test_subtotals(rows, by, tmp_path):
    table = f"mix;no;E [GPa]|{rows}"
    assert kept(tmp_path, table, by=by) == specimens(table)


@pytest.mark.parametrize(
    "table",
    [
        "no;E [GPa]|1;37,4|2;37,6|3;37,5",
        "no;E [GPa]|1;37,4|2;37,6|3;38,7|4;37,9",
        "no;E [GPa]|Z4;37,4|Z5;37,6|Z6;38,7|Z9;37,9",
        "no;E [GPa]|1;37,4|2;37,6|3;38,7|3b;37,9",
        "no;E [GPa]|10;37,4|20;37,6|30;38,7|40;37,9",
        "no;E [GPa]|a;37,4|b;37,6|c;38,7|d;37,9",
        "no;E [GPa];mass|1;37,4;8,11|2;37,6;8,02|3;38,7;8,15|4;37,9;",
        "no;E [GPa]|M1-I;36,0|M1-II;36,0|M1-III;33,5|M1-IV;34,0|M1-V;34,5|M1-VI;33,5",
        "no;E [GPa]|C30-top;33,0|C30-mid;34,5|C30-bot;35,0|C30-left;34,5|C30-right;34,5|C30-end;33,0",
        "no;E [GPa]|C30-1;37,4|C30-2;37,6|C30-3;38,7|REF-1;36,9",
        "no;E [GPa]|24-103;37,4|24-107;37,6|24-112;38,7|25-004;36,9",
        "no;E [GPa]|1;2|2;2,4|3;2,1",
        "core;E [GPa]|north;37,4|south;37,6||east;38,7|west;36,9",
        "E [GPa];remark|37,4;good|37,6;good|38,7;good|36,9;chipped",
        "E [GPa];remark|37,4;|37,6;|38,7;|36,9;chipped",
        "no;E [GPa]|C30-1;37,4|C30-2;37,6|C30-3;38,7|REF-1;37,9|REF-2;38,7|REF-3;37,4",
        "E [GPa]|37,4|37,6|37,5",
        "E [GPa];d;h|37,4;150;300|37,6;149;301|38,7;150;300|37,9;150;300|36,1;151;299",
        "E [GPa]|37,9|37,4|37,6|38,7",
        "E [GPa]|30|30|30|30",
        "E [GPa]|30|31|33|32|31,5|34",
        "E [GPa];nu|37,4;0,2|37,6;0,21|38,7;0,22|37,9;0,18",
        "mix;E [GPa]|A;37,4|A;37,6|A;37,5|B;40,1|B;41,3|B;40,2",
        "mix;E [GPa]|REF;37,4|REF;38,6|Max;38,6|Max;39,0|CV;31,2|CV;30,5",
        "mix;no;E [GPa]|A;1;37,4|A;2;38,6|Max;3;38,6",
        "mix;E [GPa]|A;37,4|A;38,6|CV;35,2",
        "no;operator;E [GPa]|1;Lee;37,4|2;Kim;38,6|3;Min;37,4|4;Max;38,6",
        "operator;E [GPa]|Min;37,4|Lee;38,6|Min;36,9|Min;38,0",
        "no;finish;E [GPa]|1;good;37,4|2;poor;37,6|3;good;38,7|4;average;37,9",
    ],
)
def test_a_specimen_that_looks_like_a_summary_is_kept(table, tmp_path):
    assert kept(tmp_path, table) == specimens(table)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("E [GPa]|37,4|37,6|38,6|*37,9", "row 5 equals the mean of rows 2 to 4"),
        ("core;E [GPa]|north;37,4|south;37,6|east;38,6|*Átlag;37,9", "row 5 equals the mean"),
        (f"{THREE}|*4;37,87", "row 5 equals the mean"),
        (f"{THREE}|*1-3;37,9", "row 5 equals the mean"),
        (f"{THREE}|*4;37,9|*5;0,6", "row 5 equals the mean .* so may row 6"),
        (";no;E [GPa]|0;Z1;37,4|1;Z2;37,6|2;Z3;38,6|*3;Snitt;37,9", "row 5 equals the mean"),
        (f"{THREE}|4;21,0|*Snitt;37,9", "row 6 equals the mean, without the lowest, of rows 2 to 5"),
        ("no;E [GPa]|A;37,4|B;37,6|C;38,6|*M;37,9", "row 5 equals the mean"),
        ("who;E [GPa]|anna;37,2|bob;38,9|carl;36,1|dora;39,4|*mediaani;38,05", "row 6 equals the median"),
        ("E [GPa]|37,2|38,9|36,1|39,4|*38,05", "row 6 equals the median"),
        ("who;E [GPa]|*keskiarvo;37,9|anna;37,2|bob;38,9|carl;36,1|dora;39,4", "row 2 equals the mean"),
        ("E [GPa]|36,4|39,1|35,7|*35,1953644|37,2|38,0", "row 5 "),
        (f"{THREE}|*spare;36,8", "row 5 is set apart from rows 2 to 4"),
        (f"{THREE}|*5% fractile;36,2", "row 5 is set apart"),
        (f"{THREE}||*Age (days);28|*Temperature;20|*Humidity;65", "row 6 is set apart"),
        (f"{THREE}|Mean;37,9|*Lower 95% CI;36,3|*Upper 95% CI;39,5", "row 6 is set apart"),
        (f"{THREE}|*Q1;37,45|*Q3;38,2", "row 5 is set apart"),
        ("mix;id;E [GPa]|M1;1;35,5|M1;2;34,2|M1;3;38,3|*M1;fcm M1;36,5|M2;1;45,5|M2;2;44,2", "row 5 is set apart"),
        ("core;E [GPa]|north;37,4|south;37,6|east;38,6|*Target;35", "row 5 is set apart"),
        ("core;E [GPa]|north;37,4|south;37,6|east;38,6||*Ikä;28", "row 6 is set apart"),
        ("core;mass;E [GPa]|north;8,1;37,4|south;8,2;37,6|east;8,0;38,6|*Tavoite;;35", "row 5 is set apart"),
        ("mix;E [GPa]|A;37,4|A;37,9|B;38,6|B;39,9|*Tavoite;35", "row 6 is set apart"),
        ("no;mass;E [GPa]|*1;2;3|1;8,1;41,2|2;8,15;43,5|3;8,05;39,8", "row 2 is set apart"),
        (f"{THREE}|*Pienin;37,4", "row 5 equals the minimum"),
        (f"{THREE}|*Konfidenz;2,9", "row 5 is set apart"),
        (f"{THREE}|Mean;37,87|*fck;35,8", "row 6 is set apart"),
        ("mix;E [GPa]|A;30,1|A;31,2|A;30,9|*A;30,7|B;40,3|B;42,0|B;41,5|*B;41,3", "row 5 .* so may row 9"),
    ],
)
def test_a_row_in_doubt_is_named_and_both_answers_lead_on(table, message, tmp_path):
    doubtful = [number for number, row in enumerate(table.split("|"), 1) if row[:1] == "*"]
    listed = ",".join(map(str, doubtful))
    with pytest.raises(ReadError, match=f"{message}.*--set summary_rows={listed};.*--set specimen_rows={listed}$"):
        kept(tmp_path, table)
    assert set(kept(tmp_path, table, specimen_rows=doubtful)) >= set(doubtful)
    assert not set(kept(tmp_path, table, summary_rows=doubtful)) & set(doubtful)


def test_summaries_in_a_long_table(tmp_path):
    values = [30 + (place * 37 % 101) / 10 for place in range(1500)]
    rows = [f"{place + 1};{value:.1f}" for place, value in enumerate(values)]
    for end in (1500, 1000, 500):
        rows.insert(end, f"*Átlag;{sum(values[end - 500 : end]) / 500:.1f}")
    table = "|".join(["no;E [GPa]", *rows])
    assert kept(tmp_path, table) == specimens(table)


@pytest.mark.parametrize("labels", ["numbers", "running", "codes", "letters", "roman"])
def test_simulated_tables_with_numbered_specimens(labels, tmp_path):
    assert outcomes(tmp_path / "t.csv", labels, None, 60) == {"right": 60}
    for words in WORDS:
        found = outcomes(tmp_path / "t.csv", labels, words, 30)
        assert (found["wrong"], found["right"] >= 26) == (0, True)
    assert not outcomes(tmp_path / "t.csv", labels, "footer", 30)["wrong"]


@pytest.mark.parametrize("labels", ["names", "places", "hashes", "none"])
def test_simulated_tables_without_numbers_lose_no_specimen(labels, tmp_path):
    found = outcomes(tmp_path / "t.csv", labels, None, 100)
    assert (found["wrong"], found["right"] >= 85) == (0, True)
