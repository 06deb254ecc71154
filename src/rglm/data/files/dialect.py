"""Choosing the separator and the header line of a table, from its first rows."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice, zip_longest

from rglm.data.files.cells import SAMPLE, are_mostly_numbers, is_word
from rglm.errors import DataError
from rglm.remembered import remembered


@dataclass(frozen=True)
class Dialect:
    sep: str
    line: int
    names: list[str]
    body: list[list[str]]
    width: int

    @property
    def has_row_names(self) -> bool:
        """`write.table` gives the row names no heading, and `write.csv` an empty one."""
        if len(self.names) < self.width:
            return any(cells[-1] for cells in self.body)
        return not self.names[0] and any(cells[0] for cells in self.body)

    @property
    def lacks_name(self) -> bool:
        return len(self.names) < self.width and self.has_row_names

    def heads_numbers(self, cells: list[str]) -> list[bool]:
        """For each column of numbers, whether this row has a word there, as a header would."""
        cells = ["row", *cells] if len(cells) == self.width - 1 else cells
        columns = enumerate(zip_longest(cells, self._are_numbers, fillvalue=""))
        return [is_word(str(top)) for place, (top, is_numeric) in columns if is_numeric and (place or top)]

    @remembered
    def _are_numbers(self) -> list[bool]:
        return list(map(are_mostly_numbers, zip_longest(*(self.body[1:30] or self.body), fillvalue="")))

    @remembered
    def has_second_header(self) -> bool:
        return len(self.body) > 1 and set(self.heads_numbers(self.body[0])) == {True}

    def merit(self, has_quotes: bool) -> tuple[int, ...]:
        """The right separator makes even rows under the earliest header. Labels and titles hold spaces anyway."""
        words, is_mark, count = self.heads_numbers(self.names), self.sep != " ", len(self.names)
        is_header = self.line == 0 or (any(words) if words else is_mark or has_quotes)
        is_split = count > 1 or (self.width > 1 and (self.sep == "\t" or (has_quotes and self.sep != ",")))
        is_table = is_header and is_split and '"' not in "".join(self.names)
        is_even = all(len(cells) == self.width for cells in self.body) and not self.has_second_header
        return is_table, is_even, is_table and (is_mark or any(words)), -self.line, count == self.width, is_mark


def find_header(numbered_rows: Iterable[tuple[int, list[str]]], sep: str, may_have_title: bool) -> Dialect | None:
    """The header is the first line that names most of the columns, unless a better one follows it."""
    rows = {line: list(map(str.strip, cells)) for line, cells in islice(numbered_rows, SAMPLE)}
    later = list(rows.values())[len(rows) // 2 :]
    width = Counter(map(len, reversed(later))).most_common(1)[0][0] if rows else 0
    used = {place for cells in later[:30] for place, cell in enumerate(cells[:width]) if cell}
    for line, names in islice(rows.items(), 30 if may_have_title else 1):
        named, body = sum(map(bool, names)), [cells for below, cells in rows.items() if below > line]
        names_most = 2 * named > len(used) or named == len(names) or (not names[0] and named == len(used) - 1)
        dialect = Dialect(sep, line, names, body, max(width, len(names)))
        repeats_row_names = dialect.lacks_name and len({row[0] for row in body}) < len(body)
        is_title = repeats_row_names or (len(names) > 1 and {len(cells) for cells in body} == {1})
        if len(names) < width - 1 or not names_most or (may_have_title and is_title):
            continue
        if not (may_have_title and dialect.has_second_header) or named == len(names) == len(rows.get(line + 1, ())):
            return dialect
    return None


def checked(dialect: Dialect | None, may_have_title: bool) -> Dialect:
    if dialect is None:
        raise DataError("no table with a header line was found. Give the columns names, and every row as many cells.")
    line, words = dialect.line + 1, dialect.heads_numbers(dialect.names)
    if may_have_title and dialect.has_second_header and len(words) > 1:
        raise DataError(f"lines {line} and {line + 1} both look like a header. Remove one, or give the right skip.")
    # Columns may be named by years, but then the other names do not recur in their own columns.
    recurs = [name in below for name, *below in zip_longest(dialect.names, *dialect.body) if name and is_word(name)]
    if may_have_title and set(words) == {False} and (any(recurs) or not recurs):
        raise DataError(f"line {line} holds numbers, so there seems to be no header. Add one, or give skip={line - 1}.")
    return dialect
