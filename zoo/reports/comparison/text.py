"""A comparison's sections for the console, as Markdown and as LaTeX."""

import re
from collections.abc import Sequence

from zoo.reports.comparison.sections import Section, Table
from zoo.reports.tables import table

_LATEX = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}"},
}


def as_text(sections: Sequence[Section], notes: Sequence[str], *, markdown: bool) -> str:
    """Markdown has every table, and the console the main ones."""

    def plain(text: str) -> str:
        # An underscore inside a word means nothing to Markdown.
        return re.sub(r"[\\`*\[\]<>|&$~]|\b_|_\b", r"\\\g<0>", " ".join(text.split())) if markdown else text

    blocks = []
    for section in sections:
        blocks += [f"## {plain(section.title)}", plain(section.result)]
        for part in (part for part in section.tables if markdown or part.is_main):
            cells = [list(map(plain, row)) for row in (part.heading, *part.rows)]
            blocks += [plain(part.caption), table(cells[0], cells[1:])]
        blocks += map(plain, section.remarks)
    return "\n\n".join(filter(None, [*blocks, *map(plain, notes)])) + "\n"


def as_latex(sections: Sequence[Section]) -> str:
    tables = (_latex_table(section.title, part) for section in sections for part in section.tables)
    return "\n\n".join([r"% Needs \usepackage{booktabs}.", *tables]) + "\n"


def _latex_table(title: str, part: Table) -> str:
    def escaped(text: str) -> str:
        return "".join(_LATEX.get(mark, mark) for mark in " ".join(text.split()))

    heading, *rows = (" & ".join(map(escaped, row)) + r" \\" for row in (part.heading, *part.rows))
    return "\n".join(
        [
            *(r"\begin{table}", r"\centering", rf"\caption{{{escaped(f'{title}. {part.caption}')}}}"),
            *(rf"\begin{{tabular}}{{{'l' * len(part.heading)}}}", r"\toprule", heading, r"\midrule", *rows),
            *(r"\bottomrule", r"\end{tabular}", r"\end{table}"),
        ]
    )
