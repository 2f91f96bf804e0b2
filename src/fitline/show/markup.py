"""Tables and their notes as Markdown or LaTeX, with every cell escaped."""

import re

from fitline.messages import plain
from fitline.show.document import Document, Paragraph, Table

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # A row that starts with one of these would be read as an argument of the \\ before it.
    "[": "{[}",
    "*": "{*}",
} | {char: "\\" + char for char in "&%$#_{}"}


def markdown(document: Document) -> str:
    def escaped(text: str) -> str:
        return re.sub(
            r"[\\`*_\[\]|~$]", r"\\\g<0>", plain(text).replace("&", "&amp;").replace("<", "&lt;")
        )

    parts = []
    for block in document:
        if isinstance(block, Table):
            rule = [":--" if place < block.labels else "--:" for place in range(len(block.headers))]
            rows = [
                [*map(escaped, block.headers)],
                rule,
                *([*map(escaped, row)] for row in block.rows),
            ]
            parts.append("\n".join(f"| {' | '.join(row)} |" for row in rows))
        elif isinstance(block, Paragraph):
            parts.append(escaped(block.text))
    return "\n\n".join(parts)


def latex(document: Document) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"^-(?=\d)", "$-$", plain(text).translate(str.maketrans(_LATEX)))

    parts = []
    for block in document:
        if isinstance(block, Table):
            head, *rows = (
                " & ".join(map(escaped, row)) + r" \\" for row in (block.headers, *block.rows)
            )
            sides = "l" * block.labels + "r" * (len(block.headers) - block.labels)
            lines = [
                rf"\begin{{tabular}}{{{sides}}}",
                r"\hline",
                head,
                r"\hline",
                *rows,
                r"\hline",
                r"\end{tabular}",
            ]
            parts.append("\n".join(lines))
        elif isinstance(block, Paragraph):
            parts.append(escaped(block.text))
    return "\n\n".join(parts)
