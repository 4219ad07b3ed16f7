"""The one reader of tables: CSV, TSV, xlsx or a DataFrame in, text cells with their line numbers out.

A caller says how to recognise its header. That one test finds the separator, the sheet, and the end of any
title above the table, so nothing has to be guessed from the look of the data.
"""

from __future__ import annotations

import csv
import gzip
import math
import os
import re
import unicodedata
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TextIO, TypeAlias

from genomc.errors import InputError, Problem

if TYPE_CHECKING:
    import pandas as pd

TableSource: TypeAlias = "str | os.PathLike[str] | pd.DataFrame"
HeaderTest: TypeAlias = Callable[[Sequence[str]], bool]

MAX_BYTES = 256 * 2**20
MAX_WORKBOOK_BYTES = 64 * 2**20  # unpacked; openpyxl reads about 5 MiB a second
MAX_CELLS = 60_000_000
MAX_TITLE_ROWS = 50
FENCE = "```"  # it ends a table that was copied out of Markdown
_MAX_HEAD_CHARACTERS = 8 * 2**20
_BLOCK_CELLS = 2**21
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)


class Row(NamedTuple):
    """Stripped cells, as many as the header has. Lines count from 1; a DataFrame's header is line 1."""

    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    """A header and the rows under it. Empty rows are skipped and short rows are padded."""

    name: str
    header: list[str]
    header_line: int
    title: list[Row]
    sheet: str | None
    _records: Callable[[], Iterator[Row]]
    _text: tuple[Path, str] | None = None  # the file and separator of a text table

    @cached_property
    def keys(self) -> list[str]:
        """The header, as `name_key` spells it."""
        return [name_key(cell) for cell in self.header]

    @cached_property
    def rows(self) -> list[Row]:
        most = MAX_CELLS // len(self.header)
        rows = list(islice(self.stream(), most + 1))
        if len(rows) > most:
            raise InputError(self.name, f"the table is over the limit of {MAX_CELLS:,} cells. Split it.")
        return rows

    def column(self, *names: str) -> int | None:
        """The index of the column with the first of these names that the header has, however it is spelt."""
        for key in map(name_key, names):
            if self.keys.count(key) > 1:
                message = (
                    f"two columns are named '{self.header[self.keys.index(key)]}'. Remove or rename one."
                )
                raise InputError(self.name, [Problem(message, self.header_line)])
            if key in self.keys:
                return self.keys.index(key)
        return None

    def stream(self, *, ragged: bool = False) -> Iterator[Row]:
        """The rows, one at a time. Unless `ragged`, those that overrun the header are refused at the end."""
        width = len(self.header)
        overruns = []
        for line, cells in self._records():
            if line <= self.header_line or not any(cells) or cells == [FENCE]:
                continue
            if ragged or len(cells) == width:
                yield Row(line, cells)
            elif any(cells[width:]):
                message = (
                    f"the row has more cells than the header's {width}. "
                    "Is there a decimal comma, or a separator inside a cell that is not quoted?"
                )
                overruns.append(Problem(message, line))
            else:
                yield Row(line, cells[:width] + [""] * (width - len(cells)))
        if overruns:
            raise InputError(self.name, overruns)

    def blocks(self) -> Iterator[pd.DataFrame]:
        """The rows in blocks indexed by line, for tables too long for a loop in Python.

        Columns are numbered from 0. Cells are text that has yet to be stripped, and rows may be empty.
        """
        import pandas as pd

        width = len(self.header)
        size = max(1, _BLOCK_CELLS // width)
        if self._text is None:
            rows = self.stream()
            while block := list(islice(rows, size)):
                yield pd.DataFrame([r.cells for r in block], [r.line for r in block], dtype=object)
            return
        path, separator = self._text
        options = {"sep": separator, "skipinitialspace": True, "skip_blank_lines": False, "index_col": False}
        with (
            open_text(path) as file,
            warnings.catch_warnings(action="error", category=pd.errors.ParserWarning),
        ):
            for _ in range(self.header_line):
                file.readline()
            try:
                # Spare columns catch an overrun, which pandas would otherwise cut off.
                for frame in pd.read_csv(
                    file, names=range(width + 2), dtype=object, na_filter=False, chunksize=size, **options
                ):
                    if any(map(str.strip, [*frame.pop(width).unique(), *frame.pop(width + 1).unique()])):
                        raise ValueError("a row has more cells than the header")
                    frame.index += self.header_line + 1
                    yield frame
            except (ValueError, pd.errors.ParserWarning) as error:
                for _ in self.stream():  # the slow reader names the line
                    pass
                raise InputError(self.name, f"cannot be read as a table: {str(error).strip()}") from None


def name_key(text: str) -> str:
    """A name without case, spaces or punctuation, so that `Allele 1`, `allele_1` and `Allele#1` agree."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))


def loose_label(text: str) -> str:
    """A label without what slips in as it is typed again: letter case and width, and a full stop."""
    return unicodedata.normalize("NFKC", text).casefold().rstrip(".")


def has_columns(*columns: Iterable[str]) -> HeaderTest:
    """A header test that wants one name out of each group: `has_columns(["id"], ["sire", "father"])`."""
    groups = [{name_key(name) for name in group} for group in columns]
    return lambda cells: all(not group.isdisjoint(map(name_key, cells)) for group in groups)


def parse_number(text: str) -> float | None:
    """The finite number in a cell, or None. A lone comma is a decimal comma: `9,3` is 9.3.

    A caller whose values can reach 1,000 must itself decide what `1,234` and `1.234` mean.
    """
    if text.replace(".", "", 1).isdecimal() and len(text) < 300:
        return float(text)
    text = unicodedata.normalize("NFKC", text).replace(",", ".")
    if not _NUMBER.fullmatch(text):
        return None
    value = float(text)
    return value if math.isfinite(value) else None


def clean_cell(value: object) -> str:
    """A cell's value as stripped text; a whole number has no decimal point."""
    if isinstance(value, float):
        return "" if math.isnan(value) else str(value).removesuffix(".0")
    return "" if value is None else unicodedata.normalize("NFC", str(value).strip())


def source_name(source: TableSource) -> str:
    """What to call a source in messages and reports: never a whole path, which may hold a user's name."""
    return Path(source).name if isinstance(source, str | os.PathLike) else "DataFrame"


def read_table(source: TableSource, is_header: HeaderTest, expected: str, *, limit: int = MAX_BYTES) -> Table:
    """Read the table whose header passes `is_header`.

    `expected` completes the sentence "Expected ..." for a source that has no such header. Raises InputError
    for that, for a source that is unreadable or over `limit` bytes, and where several sheets pass.
    """
    tables = read_tables(source, is_header, expected, limit=limit)
    if len(tables) > 1:
        sheets = ", ".join(f"'{table.sheet}'" for table in tables)
        message = f"several sheets hold such a table ({sheets}). Save the one that you mean as its own file."
        raise InputError(source_name(source), message)
    return tables[0]


def read_tables(
    source: TableSource, is_header: HeaderTest, expected: str, *, limit: int = MAX_BYTES
) -> list[Table]:
    """As `read_table`, with one table for each sheet of a workbook that has the header."""
    tables = find_tables(source, is_header, limit=limit)
    if not tables:
        message = f"no header found in the first {MAX_TITLE_ROWS} rows. Expected {expected}."
        raise InputError(source_name(source), message)
    return tables


def find_tables(source: TableSource, is_header: HeaderTest, *, limit: int = MAX_BYTES) -> list[Table]:
    """As `read_tables`, but empty where no header passes: for telling one kind of file from another."""
    name = source_name(source)
    if not isinstance(source, str | os.PathLike):
        return _sheet_table(name, None, _frame_rows(source), is_header)
    path = Path(source)
    with open_text(path) as file:
        size = os.fstat(file.fileno()).st_size
        if size == 0:
            raise InputError(name, "the file is empty. Export it again.")
        if size > limit:
            raise InputError(name, f"the file is over the limit of {limit // 2**20:,} MiB. Split it.")
        if path.suffix.lower() in {".xls", ".ods"}:
            raise InputError(name, f"{path.suffix} workbooks are not read. Save it as .xlsx or as CSV.")
        if path.suffix.lower() not in {".xlsx", ".xlsm"}:
            return _text_table(path, file.read(_MAX_HEAD_CHARACTERS), is_header)
    sheets = _workbook_rows(path)
    return [table for sheet, rows in sheets.items() for table in _sheet_table(name, sheet, rows, is_header)]


@contextmanager
def open_text(path: Path, opener: Callable[..., Any] = open) -> Iterator[TextIO]:
    """Open UTF-8 text, with `gzip.open` as `opener` if it is packed. Any failure to read is an InputError."""
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            yield file
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(path.name, "the file is not whole gzip data. Copy or pack it again.") from None
    except OSError as error:
        raise InputError(path.name, f"cannot be opened: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(
            path.name, "the file is not UTF-8 text. Save it as 'CSV UTF-8' or as .xlsx."
        ) from None


def _text_table(path: Path, head: str, is_header: HeaderTest) -> list[Table]:
    title: list[tuple[int, str]] = []
    for number, line in enumerate(head.split("\n", MAX_TITLE_ROWS)[:MAX_TITLE_ROWS], start=1):
        splits = {separator: _split_line(line, separator) for separator in ",;\t "}
        passing = [separator for separator, cells in splits.items() if any(cells) and is_header(cells)]
        if passing:
            separator = max(passing, key=lambda s: (len(splits[s]) > 1, s != " ", len(splits[s])))
            above = [Row(n, _split_line(text, separator)) for n, text in title]
            records = partial(_text_rows, path, separator, number)
            return [Table(path.name, splits[separator], number, above, None, records, (path, separator))]
        if line.strip():
            title.append((number, line))
    return []


def _split_line(line: str, separator: str) -> list[str]:
    try:
        return [
            clean_cell(cell) for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        ]
    except csv.Error:
        return []


def _text_rows(path: Path, separator: str, skip: int) -> Iterator[Row]:
    with open_text(path) as file:
        lines = map(partial(unicodedata.normalize, "NFC"), islice(file, skip, None))
        # Strict, because an unclosed quote would otherwise swallow the rest of the file as one cell.
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        line = skip + 1
        try:
            for cells in reader:
                yield Row(line, list(map(str.strip, cells)))
                line = skip + reader.line_num + 1
        except csv.Error as error:
            message = f"the row cannot be split into cells ({error}). Check its quotation marks."
            raise InputError(path.name, [Problem(message, line)]) from None


def _sheet_table(name: str, sheet: str | None, rows: list[Row], is_header: HeaderTest) -> list[Table]:
    for index, (line, cells) in enumerate(rows[:MAX_TITLE_ROWS]):
        if any(cells) and is_header(cells):
            width = max(len(row.cells) for row in rows)
            title = [row for row in rows[:index] if any(row.cells)]
            return [Table(name, cells + [""] * (width - len(cells)), line, title, sheet, partial(iter, rows))]
    return []


def _frame_rows(frame: pd.DataFrame) -> list[Row]:
    if not hasattr(frame, "columns"):
        raise InputError("input", f"expected a path or a DataFrame, not {type(frame).__name__}.")
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    records = [frame.columns, *frame.astype(object).where(frame.notna(), None).to_numpy()]
    return [Row(line, list(map(clean_cell, record))) for line, record in enumerate(records, start=1)]


def _workbook_rows(path: Path) -> dict[str, list[Row]]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked <= MAX_WORKBOOK_BYTES:
            with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # of styles, not values
                sheets = {}
                for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                    sheet.reset_dimensions()  # some writers record a wrong extent, which would cut rows off
                    records = enumerate(sheet.iter_rows(values_only=True), start=1)
                    sheets[sheet.title] = [Row(line, list(map(clean_cell, cells))) for line, cells in records]
                return sheets
    except Exception as error:  # openpyxl passes on whatever its zip and XML layers raise
        message = f"the file is not a readable .xlsx workbook ({error}). Save it again, or as CSV."
        raise InputError(path.name, message) from None
    message = f"the workbook unpacks to over the limit of {MAX_WORKBOOK_BYTES // 2**20} MiB. Save it as CSV."
    raise InputError(path.name, message)
