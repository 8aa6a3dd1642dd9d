"""The cells of an xlsx, xlsb, xls or ods workbook.

calamine holds a sheet as one dense block, so one stray value far out in a tiny file takes gigabytes, and it aborts its
process if they are not there. So this file runs itself as a program, with limits on its memory and time.
"""

import json
import resource
import signal
import subprocess
import sys
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from python_calamine import CalamineWorkbook, SheetTypeEnum

_MOST_UNPACKED, _MOST_MEMORY, _MOST_SECONDS = 250_000_000, 600_000_000, 30
_TOO_LARGE = (
    "is too large for a table, or has a value far below and to the right of the others: "
    "choose a sheet with --sheet, or copy the specimens into a new file"
)


class UnreadableWorkbook(Exception):
    """The message continues a sentence that starts with the file's name."""


def read_workbook(path: Path, sheet_name: str | None) -> dict[str, list[tuple[int, list[Any]]]]:
    """The rows that hold anything, with their numbers, of every sheet or of the one named. A date comes as text."""
    command = [sys.executable, "-P", __file__, str(path), *([] if sheet_name is None else [sheet_name])]
    child = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    was_stopped = child.returncode in (-signal.SIGABRT, -signal.SIGXCPU, -signal.SIGKILL)
    if was_stopped or b"MemoryError" in child.stderr or b"limit exceeded" in child.stderr:
        raise UnreadableWorkbook(_TOO_LARGE)
    if child.returncode:
        cause = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise UnreadableWorkbook(f"is damaged, or is not an Excel or OpenDocument workbook ({cause}): save it as CSV")
    if isinstance(answer := json.loads(child.stdout), str):
        raise UnreadableWorkbook(answer)
    return answer


def _sheets(path: str, sheet_name: str | None = None) -> dict[str, list[tuple[int, list[Any]]]]:
    with Path(path).open("rb") as file:
        if zipfile.is_zipfile(file) and sum(e.file_size for e in zipfile.ZipFile(file).infolist()) > _MOST_UNPACKED:
            raise UnreadableWorkbook(f"unpacks to more than {_MOST_UNPACKED // 10**6} MB: save its specimens as CSV")
        file.seek(0)
        # Given a file rather than its name, calamine goes by the content.
        book = CalamineWorkbook.from_filelike(file)
    names = [each.name for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    chosen = [name for name in names if sheet_name is None or name.casefold() == sheet_name.casefold()]
    if not chosen:
        raise UnreadableWorkbook(f"has no sheet {sheet_name!r}: --sheet takes one of {names}")
    sheets = {}
    for name in chosen:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        rows = enumerate(sheet.iter_rows(), 1) if sheet.start else ()
        sheets[name] = [(number, row) for number, row in rows if row.count("") < len(row)]
    return sheets


def _main() -> None:
    for kind, limit in (
        (resource.RLIMIT_AS, _MOST_MEMORY),
        (resource.RLIMIT_CPU, _MOST_SECONDS),
        (resource.RLIMIT_CORE, 0),
    ):
        # The caller's own limit may be lower, and macOS takes none on memory.
        with suppress(ValueError, OSError):
            resource.setrlimit(kind, (limit, limit))
    try:
        answer = json.dumps(_sheets(*sys.argv[1:]), default=str)
    except UnreadableWorkbook as error:
        answer = json.dumps(str(error))
    print(answer)


if __name__ == "__main__":
    _main()
