"""The rows of CSV and its kin, where a stray quotation mark costs one row and not all that follow."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator

from memkiln.readers import limits

DELIMITERS = ",;\t|"

csv.field_size_limit(max(csv.field_size_limit(), 4 * limits.MESSAGE_CHARS))


def rows(lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, list[str] | None, str]]:
    """Each row's first line number, its cells (None if its quoting is broken), and its first line."""
    source = iter(lines)
    again: deque[str] = deque()
    taken: list[str] = []

    def feed() -> Iterator[str]:
        while (line := again.popleft() if again else next(source, None)) is not None:
            taken.append(line)
            yield line

    number = 1
    while True:
        try:
            for cells in csv.reader(feed(), delimiter=delimiter, skipinitialspace=True, strict=True):
                yield number, cells, taken[0]
                number += len(taken)
                taken.clear()
        except csv.Error:
            yield number, _padded_cells(taken[0], delimiter), taken[0]
            number += 1
            again.extendleft(reversed(taken[1:]))
            taken.clear()
        else:
            return


def _padded_cells(line: str, delimiter: str) -> list[str] | None:
    """A line whose only fault is space after a closing quotation mark."""
    tight = re.sub(rf'" +(?={re.escape(delimiter)}|$)', '"', line)
    try:
        return next(csv.reader([tight], delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return None
