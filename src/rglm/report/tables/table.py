"""What the table functions return."""

from __future__ import annotations

import os
import reprlib
from pathlib import Path
from typing import Any

import pandas as pd

from rglm.arguments import public
from rglm.errors import ArgumentError, MissingExtraError, cannot_write
from rglm.report.kable import Markup, markup
from rglm.report.tables.sheet import Sheet, as_docx, as_html, as_latex, as_markdown, as_text

_TEXT_FILES = {".txt": as_text, ".md": as_markdown, ".html": as_html, ".tex": as_latex}
FILE_ENDINGS = (".docx", *_TEXT_FILES)


class RegressionTable:
    """A finished table. It prints as text and shows in a notebook. HTML, LaTeX and Word need the `tables` extra."""

    def __init__(self, sheet: Sheet, numbers: pd.DataFrame) -> None:
        self._sheet, self._numbers = sheet, numbers

    def __repr__(self) -> str:
        return as_text(self._sheet)

    def _repr_html_(self) -> str | None:
        try:
            return as_html(self._sheet)
        except MissingExtraError:  # the notebook then shows the text
            return None

    def to_frame(self) -> pd.DataFrame:
        """The numbers, unrounded, in broom's columns."""
        return self._numbers.copy()

    def to_markdown(self) -> Markup:
        """A pipe table, with its notes as paragraphs."""
        return markup(as_markdown(self._sheet), "pipe")

    def to_html(self) -> Markup:
        """A fragment with its own styles."""
        return markup(as_html(self._sheet), "html")

    def to_latex(self) -> Markup:
        """For a document that loads booktabs, makecell and threeparttable. With a caption it is a float."""
        return markup(as_latex(self._sheet), "latex")

    def to_docx(self) -> Any:
        """A Word document of python-docx, to add to or to `save`."""
        return as_docx(self._sheet)

    @public
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a `.docx`, `.html`, `.tex`, `.md` or `.txt` file, in place of any that has that name."""
        ending = Path(path).suffix.lower() if isinstance(path, str | os.PathLike) else None
        if ending not in FILE_ENDINGS:
            raise ArgumentError(
                f"Cannot save a table as {reprlib.repr(path)}. End the name in {', '.join(FILE_ENDINGS)}."
            )
        file = Path(path).expanduser()
        try:
            if ending == ".docx":
                self.to_docx().save(str(file))
            else:
                head = '<!DOCTYPE html>\n<meta charset="utf-8">\n' * (ending == ".html")
                file.write_text(f"{head}{_TEXT_FILES[ending](self._sheet)}\n", encoding="utf-8")
        except OSError as error:
            raise cannot_write(path, error) from error


def check_text(argument: str, value: Any) -> None:
    if not (value is None or isinstance(value, str)):
        raise ArgumentError(f"{argument} must be text, but it is {reprlib.repr(value)}.")
