"""The program that `workbooks` runs: it writes each sheet beside the workbook as CSV, and prints what it did."""

import csv
import json
import resource
import sys
from contextlib import suppress
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

MAX_MEMORY = 2 << 30


class _TooLarge(Exception):
    pass


def _write_sheets(path: Path, room: int) -> dict[str, object]:
    written, hidden = {}, []
    with path.open("rb") as file:
        workbook = CalamineWorkbook.from_filelike(file)
    for number, about in enumerate(workbook.sheets_metadata):
        if about.visible != SheetVisibleEnum.Visible:
            hidden.append(about.name)
        elif about.typ == SheetTypeEnum.WorkSheet and (sheet := workbook.get_sheet_by_index(number)).height:
            target = path.with_name(f"{number}.csv")
            room -= _write_sheet(sheet, target, room)
            written[about.name] = str(target)
    return {"sheets": written, "hidden": hidden}


def _write_sheet(sheet: CalamineSheet, path: Path, room: int) -> int:
    """A row's line has its number. A sheet of one column is most likely lines of a file that were pasted in."""
    size = 0
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        for row in sheet.iter_rows():
            if row.count("") == len(row):
                size += file.write("\n")
            else:
                size += file.write(f"{_text(row[0])}\n") if len(row) == 1 else writer.writerow(map(_text, row))
            if size > room:
                raise _TooLarge("its text is too long for a file of its size")
    return size


def _text(cell: object) -> str:
    """A date or a time comes out in ISO 8601."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


if __name__ == "__main__":
    with suppress(ValueError):  # not every system has this limit, and a lower one may be in force
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        print(json.dumps(_write_sheets(Path(sys.argv[1]), int(sys.argv[2]))))
    except (CalamineError, _TooLarge) as error:
        print(json.dumps({"problem": str(error)[:200].rstrip(".")}))
