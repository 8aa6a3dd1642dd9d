import os
import re
import subprocess

from support import SMALL, require_program

import scalebridge

PROBE = """<script>addEventListener("load", () => { document.title = [
  [...document.images].filter(image => image.naturalWidth > 300).length,
  document.documentElement.scrollWidth <= innerWidth,
  performance.getEntriesByType("resource").length,
  document.querySelector("#check .good").innerText].join(" ") })</script>"""


def test_a_report_shows_its_figures_alone_and_fits_a_narrow_window(tmp_path):
    scalebridge.upscale("concrete", tmp_path / "run", SMALL)
    (tmp_path / "moved.html").write_text(
        (tmp_path / "run/report.html").read_text().replace("</body>", f"{PROBE}</body>")
    )
    quiet = "--headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update"
    command = [
        require_program("chromium"),
        *quiet.split(),
        f"--user-data-dir={tmp_path}/profile",
        "--window-size=600,900",
    ]
    command += ["--no-sandbox"] * (os.geteuid() == 0)
    page = subprocess.run(
        [*command, "--dump-dom", (tmp_path / "moved.html").as_uri()], capture_output=True, text=True
    ).stdout
    assert re.search("<title>(.*?)</title>", page)[1] == "7 true 0 passed"
