"""Users' labels in the terminal and in figures, and the caller's own matplotlib."""

import os
import warnings
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import pytest
from support import run

import scalebridge
from scalebridge.progress import progress_bar
from scalebridge.reporting.lettering import make_legible
from scalebridge.reporting.page import panels

# Private use: no font has it.
UNDRAWABLE = "\U0010fffd"


def table(tmp_path, *mixes):
    rows = [f"{mix},{30 + place + value}" for place, mix in enumerate(mixes) for value in (0, 1.3, 0.4)]
    (tmp_path / "t.csv").write_text("\n".join(["mix,E [GPa]", *rows]), "utf-8")
    return tmp_path / "t.csv"


def test_control_characters_are_spelled_out(tmp_path):
    command = "calibrate", table(tmp_path, "\x1b[2JA\x07", "\u202eB"), "--out", tmp_path / "out\x1b"
    done, refused = run(*command, "--by", "mix"), run("status", tmp_path / "none\x1b[2J")
    page = (tmp_path / "out\x1b/report.html").read_text("utf-8")
    assert all(r"\x1b[2J" in text for text in (done.stdout, refused.stderr, page))
    assert not set("\x1b\x07\u202e") & set(done.stdout + done.stderr + refused.stderr + page)
    assert "Warning" not in done.stderr


def test_a_progress_line_is_plain_text(capsys):
    with progress_bar("[/b]{0}\x1b[2J") as update:
        update(1, 1)
    assert capsys.readouterr().err == "[/b]{0}\\x1b[2J: 1/1\n"


def test_a_terminal_without_unicode(tmp_path):
    command = "calibrate", table(tmp_path, "配合"), "--by", "mix", "--out", tmp_path / "out"
    result = run(*command, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert (result.returncode, r"\u914d\u5408" in result.stdout) == (0, True)


def test_no_label_is_drawn_as_boxes(tmp_path):
    mixes = "普通コンクリート", "Бетон", f"A{UNDRAWABLE}", r"$\frac{1$", "long " * 40
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        scalebridge.calibrate(table(tmp_path, *mixes), tmp_path / "out", by="mix")
    assert f": A{UNDRAWABLE}." in (tmp_path / "out/report.html").read_text("utf-8").rpartition("<figcaption>Mean")[2]


def test_only_what_no_font_has_gives_way_to_a_number():
    figure, (axis,) = panels(1)
    axis.plot(["普通", UNDRAWABLE], [1, 2])
    axis.set(title="圧縮強度 [N/mm²]", ylabel=UNDRAWABLE)
    assert make_legible(figure) == {"†1": UNDRAWABLE}
    assert [each.get_text() for each in axis.get_xticklabels()] == ["普通", "†1"]
    assert (axis.get_title(), axis.get_ylabel()) == ("圧縮強度 [N/mm²]", "†1")


@pytest.mark.parametrize("threads", [1, 3])
def test_the_callers_style_and_ours_stay_apart(threads, tmp_path):
    def figures(name):
        scalebridge.calibrate(path, tmp_path / str(name), by="mix")
        return {each.name: each.read_bytes() for each in (tmp_path / f"{name}/figures").iterdir()}

    path = table(tmp_path, "配合")
    ours = figures("plain")
    theirs = {"text.usetex": True, "font.family": "serif", "figure.facecolor": "black", "savefig.bbox": "tight"}
    with matplotlib.rc_context(theirs), ThreadPoolExecutor(threads) as pool:
        before = dict.copy(matplotlib.rcParams)
        assert list(pool.map(figures, range(threads))) == [ours] * threads
        assert dict.copy(matplotlib.rcParams) == before
