"""Tables as Markdown, HTML, LaTeX and CSV, in which the user's text stays text."""

from __future__ import annotations

import html
import re
from collections.abc import Callable, Iterable, Sequence

import pandas as pd

from rglm.printing.layout import LEGEND, Cells

INDENT = "\N{EM SPACE}"  # Markdown drops any other space at the start of a cell
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}", "`": r"\textasciigrave{}", "\\": r"\textbackslash{}"}
    | {"^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}"}
)


def one_line(text: str) -> str:
    """Without line breaks, or the control characters that LaTeX and Word refuse."""
    return re.sub(r"[\x00-\x1f\x7f\ufffe\uffff]", " ", " ".join(text.splitlines()))


def escape_latex(text: str) -> str:
    return re.sub(r"-(?=-)", "-{}", text.translate(_LATEX))  # two hyphens would become a dash


def escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]|$~^@]|(?<=-)-", r"\\\g<0>", html.escape(text, quote=False)).replace(INDENT, "&emsp;")


def escape_html(text: str) -> str:
    # A notebook's MathJax reads text between dollar signs as mathematics, unless each sits in its own element.
    return html.escape(text).replace("$", "<span>$</span>")


STYLES: dict[str, tuple[str, Callable[[str], str]]] = {
    "pipe": ("pipe", escape_markdown),
    "markdown": ("pipe", escape_markdown),
    "html": ("unsafehtml", escape_html),
    "latex": ("latex_raw", escape_latex),
}


def markup_table(
    headings: Sequence[str],
    rows: Iterable[Sequence[str]],
    numeric: Sequence[bool],
    style: str,
    caption: str | None = None,
) -> str:
    from tabulate import tabulate  # slow to import, and most scripts never need it

    table_format, escape = STYLES[style]

    def escaped(row: Sequence[str]) -> list[str]:
        return [escape(one_line(text)) for text in row]

    body = [escaped(row) for row in rows]
    alignment = ["right" if is_number else "left" for is_number in numeric] if body else None
    table = str(tabulate(body, escaped(headings), table_format, disable_numparse=True, colalign=alignment))
    if caption is None:
        return table
    (title,) = escaped([str(caption)])
    if style == "html":
        return table.replace("<table>", f"<table>\n<caption>{title}</caption>", 1)
    if style == "latex":
        return f"\\begin{{table}}\n\\caption{{{title}}}\n\\centering\n{table}\n\\end{{table}}"
    return f"Table: {title}\n\n{table}"


def html_report(parts: Iterable[str | Cells]) -> str:
    """Paragraphs and tables for a notebook. No colours are set, so the theme's own apply."""
    return "<div class='rglm'>" + "".join(_html_part(part) for part in parts if part) + "</div>"


def _html_part(part: str | Cells) -> str:
    if isinstance(part, str):
        style = (
            "background:none;color:inherit;font-family:monospace;margin:0.6em 0;white-space:pre-wrap;word-break:normal"
        )
        return f"<pre style='{style}'>{escape_html(part.strip(chr(10)))}</pre>"
    columns = [part.rows, *part.columns.values(), *([part.stars] if part.stars else [])]
    headings = ["", *part.columns, ""][: len(columns)]
    table = markup_table(headings, zip(*columns, strict=True), [bool(name) for name in headings], "html")
    table = table.replace("<td>", '<td style="text-align: left;">')
    return table + (_html_part(part.omission) if part.omission else "") + (_html_part(LEGEND) if part.stars else "")


def csv_text(table: pd.DataFrame) -> str:
    """CSV in which a spreadsheet runs no cell as a formula: such text gets a leading apostrophe."""

    def inert(cell: object) -> object:
        return "'" + cell if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell

    safe = table.apply(lambda column: column if column.dtype.kind in "biufmM" else column.map(inert))
    return str(safe.rename(columns=inert).to_csv(index=False, lineterminator="\n"))
