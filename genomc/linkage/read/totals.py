"""The row of totals that a spreadsheet's user puts under a table."""

from collections.abc import Iterable, Iterator

from genomc.tables import Row, name_key, parse_number

_LABELS = frozenset({"total", "totals", "grandtotal", "sum"})


def without_totals(rows: Iterable[Row], notes: list[str]) -> Iterator[Row]:
    """The rows, but for any that holds such a label and otherwise only numbers. Those go into `notes`."""
    for row in rows:
        filled = filter(None, row.cells)
        label = next(filled, "")
        if name_key(label) in _LABELS and all(parse_number(cell) is not None for cell in filled):
            notes.append(f"Line {row.line}, '{label}', was taken for a row of totals and left out.")
        else:
            yield row
