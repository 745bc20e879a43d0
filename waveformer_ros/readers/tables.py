"""Tables in text files, as loggers and spreadsheets write them. Python's `csv` finds the delimiter and splits rows."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from waveformer_ros.errors import InputError

MAX_PREAMBLE = 1000  # lines of titles and comments before the table

_SAMPLE = 20  # lines from which the delimiter of a table without a header is found
_DELIMITERS = ";\t|, "  # in order of preference: beside a semicolon or a tab, a comma is a decimal one
_COMMENT = re.compile(r"^\s*(%|//).*|(^|\s(?=#\D))#(?!N/A|[A-Z/0]{3,6}[!?]).*")  # but no spreadsheet's #REF!


@dataclass(frozen=True)
class Table:
    names: list[str] | None  # the header in lower-case words joined by underscores: `Pos X (m)` is pos_x_m
    rows: Iterator[tuple[int, list[str]]]  # each row's line number and cells. All are as wide as the first


def parse_table(text: str, is_header: Callable[[list[str]], bool]) -> Table:
    """The table starts after its header, which may be a comment, or else at the first row of numbers."""
    lines, names = text.splitlines(), None
    for index, line in enumerate(lines[:MAX_PREAMBLE]):
        content = _COMMENT.sub("", line)
        if is_header(header := _names(line)):
            names, delimiter = header, _delimiter(line)
        elif names and not _is_units(_split(content)):
            if not _fits(names, _split(content, delimiter)):  # a header in a comment is often written with spaces
                delimiter = _delimiter(content)
            return Table(names, _rows(lines, index, delimiter, names))
        elif not names and any(sum(map(is_number, _split(content, mark))) >= 4 for mark in _DELIMITERS):
            rows = filter(str.strip, (_COMMENT.sub("", row) for row in lines[index : index + _SAMPLE]))
            return Table(None, _rows(lines, index, _delimiter(*rows), None))
    return Table(names, iter(()))


def number(cell: str) -> float:
    """Raises ValueError unless the cell holds a finite number. A comma that is left in a cell is a decimal one."""
    value = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    if not abs(value) < 1e300:
        raise ValueError(f"{cell!r:.40} is not finite")
    return value


def is_number(cell: str) -> bool:
    try:
        number(cell)
    except ValueError:
        return False
    return True


def _rows(lines: list[str], first: int, delimiter: str, names: list[str] | None) -> Iterator[tuple[int, list[str]]]:
    width = 0
    for line_number, line in enumerate(lines[first:], first + 1):
        cells = _split(_COMMENT.sub("", line) if "#" in line or "%" in line or "/" in line else line, delimiter)
        if not any(cells) or (names and not any(map(is_number, cells)) and _names(line) == names):  # as in joined files
            continue
        if not width and names and not _fits(names, cells):
            raise InputError(f"line {line_number} has {len(cells)} columns, but the header names {len(names)}: mend it")
        if len(cells) != (width := width or len(cells)):
            raise InputError(f"line {line_number} has {len(cells)} columns, but line {first + 1} has {width}: mend it")
        yield line_number, cells


def _is_units(cells: Sequence[str]) -> bool:
    """Whether this row is empty, or is a second header that gives plain SI units."""
    return all(cell.strip("()[]") in ("s", "m", "-", "") for cell in cells)


def _fits(names: Sequence[str], cells: Sequence[str]) -> bool:
    """Either line may end in empty cells that the other lacks."""
    return not any(cells[len(names) :]) and not any(names[len(cells) :])


def _delimiter(*lines: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_DELIMITERS)
    sample = re.sub(r'"[^"\n]*"|["\']', "x", "\n".join(line[:20_000] for line in lines))
    try:
        return sniffer.sniff(sample, _DELIMITERS).delimiter
    except csv.Error:  # the rows differ in length, or there is a single cell
        return _delimiter(lines[0]) if lines[1:] else ","


def _split(line: str, delimiter: str | None = None) -> list[str]:
    try:
        reader = csv.reader([line.strip(" ")], delimiter=delimiter or _delimiter(line), skipinitialspace=True)
        return [cell.strip() for cell in next(reader, [])]
    except csv.Error as error:
        raise InputError(f"the line {line!r:.60} is no row of a table ({error}): mend it") from None


def _names(line: str) -> list[str]:
    line = re.sub(r" +(?=[(\[])", "", line[:20_000].strip(" ").lstrip("#%/").lower())
    return ["_".join(re.findall(r"[a-z0-9]+", cell)) for cell in _split(line)]
