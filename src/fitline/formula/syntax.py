"""The formula's tree, its parser, and writing a tree back as text. Nothing is run as Python."""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import NamedTuple

from fitline.errors import FitlineError
from fitline.messages import Message, plain

MAX_LENGTH = 200_000
MAX_DEPTH = 100
# An error shows this many characters before and after its place, to fit one line of a terminal.
SHOWN_BEFORE, SHOWN_AFTER = 50, 25

_NARROW = str.maketrans("～〜＋－−＊×／：（），＾＝＜＞！", "~~+--**/:(),^=<>!")
_SPECIAL = r"""\s~+\-*/:^(),=<>!`'"“”‘’|%$@&;\[\]{}"""
_TOKEN = re.compile(
    rf"""\s*(?:(?P<operator>\*\*|[<>=!]=|[~+\-*/:^(),=<>])
    |(?P<quoted>`(?:[^`]|``)*`|'[^']*'|"[^"]*"|“[^”]*”|‘[^’]*’)
    |(?P<number>(?:\d+[.．]?\d*|[.．]\d+)(?:[eE][+-]?\d+)?)(?![^{_SPECIAL}])
    |(?P<word>[^{_SPECIAL}]+)|(?P<end>\Z))""",
    re.VERBOSE,
)
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_PRECEDENCE = dict.fromkeys(COMPARISONS, 1) | {"+": 2, "-": 2, "*": 3, "/": 3, ":": 4, "^": 6}
_NEGATION = 5  # so -a^2 is -(a^2), and -a:b is (-a):b
_IN_OPTION = -1  # the precedence around an option's value, where True needs no quotes


@dataclass(frozen=True, slots=True)
class Node:
    """`kind` is name, number, text, dot, call, option, negative, sum or a binary operator.

    A sum holds all its parts, with the subtracted ones negated, so long formulas are not deep.
    """

    kind: str
    value: str = ""
    parts: tuple["Node", ...] = ()
    at: int = field(default=0, compare=False)

    def walk(self) -> list["Node"]:
        return [self, *(node for part in self.parts for node in part.walk())]

    def names(self) -> list[str]:
        return list(dict.fromkeys(node.value for node in self.walk() if node.kind == "name"))


class Misplaced(Exception):
    """A fault at a place in a formula. `marked` turns it into the error that users see."""

    def __init__(self, at: int, key: str, /, **values: object) -> None:
        self.at, self.message = at, Message(key, **values)

    def marked(self, formula: str, hint: Message | str = "") -> FitlineError:
        first = max(0, self.at - SHOWN_BEFORE)
        before = plain(formula[first : self.at])
        indent = sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in before)
        return FitlineError(
            "formula.marked",
            what=self.message,
            hint=hint,
            place=self.at + 1,
            line=before + formula[self.at : self.at + SHOWN_AFTER],
            mark=" " * indent + "^",
        )


class _FormulaToken(NamedTuple):
    kind: str
    text: str
    at: int


def parse_formula(formula: str) -> tuple[Node, Node]:
    """The responses and the predictors."""
    parser = _Parser(formula)
    if parser.next.text == "~":
        raise Misplaced(parser.next.at, "formula.no_response")
    left = parser.expression(0, 0)
    parser.expect("~")
    right = parser.expression(0, 0)
    parser.expect("")
    return left, right


def parse_expression(text: str) -> Node:
    parser = _Parser(text)
    node = parser.expression(0, 0)
    parser.expect("")
    return node


class _Parser:
    """Precedence climbing, with R's precedence."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise FitlineError("formula.too_long", limit=MAX_LENGTH)
        self.text, self.narrow = text, text.translate(_NARROW)
        self.end = 0
        self.next = self._scan()

    def _scan(self) -> _FormulaToken:
        found = _TOKEN.match(self.narrow, self.end)
        if found is None or found.lastgroup is None:
            at = len(self.narrow) - len(self.narrow[self.end :].lstrip())
            key = "formula.open_quote" if self.text[at] in "`'\"“‘" else "formula.unexpected"
            raise Misplaced(at, key, found=self.text[at])
        kind, self.end = found.lastgroup, found.end()
        text = (self.text if kind == "quoted" else self.narrow)[found.start(kind) : self.end]
        return _FormulaToken(kind, "^" if text == "**" else text, found.start(kind))

    def take(self) -> _FormulaToken:
        token, self.next = self.next, self._scan()
        return token

    def expect(self, text: str) -> None:
        if self.next.text == text:
            self.take()
        elif self.next.kind == "end" or (text == "~" and self.next.text == "="):
            raise Misplaced(self.next.at, "formula.no_tilde" if text == "~" else "formula.unclosed")
        else:
            raise Misplaced(self.next.at, "formula.unexpected", found=self.next.text)

    def expression(self, above: int, depth: int) -> Node:
        """As far as its operators have a precedence `above` this."""
        left = self._operand(depth)
        while _PRECEDENCE.get(self.next.text, 0) > above:
            depth += 1
            if self.next.text in "+-":
                left = self._sum(left, depth)
                continue
            sign = self.take()
            is_text = sign.text in ("==", "!=") and self.next.text[:1] in tuple("'\"“‘")
            # Only ^ groups to the right: a^b^c is a^(b^c).
            right = self.expression(_PRECEDENCE[sign.text] - (sign.text == "^"), depth)
            if is_text and right.kind == "name":
                right = Node("text", right.value, at=right.at)
            left = Node(sign.text, parts=(left, right), at=sign.at)
        return left

    def _sum(self, first: Node, depth: int) -> Node:
        parts = [first]
        while self.next.text in ("+", "-"):
            sign = self.take()
            part = self.expression(_PRECEDENCE["+"], depth)
            parts.append(part if sign.text == "+" else Node("negative", parts=(part,), at=sign.at))
        return Node("sum", parts=tuple(parts), at=first.at)

    def _operand(self, depth: int) -> Node:
        if depth > MAX_DEPTH:
            raise Misplaced(self.next.at, "formula.too_deep", limit=MAX_DEPTH)
        kind, text, at = self.take()
        if kind == "quoted":
            return Node(
                "name", text[1:-1].replace("``", "`") if text[0] == "`" else text[1:-1], at=at
            )
        if kind == "number":
            return Node("number", unicodedata.normalize("NFKC", text), at=at)
        if kind == "word" and self.next.text == "(":
            return self._call(unicodedata.normalize("NFKC", text), at, depth + 1)
        if kind == "word":
            return Node("dot", at=at) if text in (".", "．", "。") else Node("name", text, at=at)
        if text in ("-", "+"):
            part = self.expression(_NEGATION, depth + 1)
            return Node("negative", parts=(part,), at=at) if text == "-" else part
        if text == "(":
            inside = self.expression(0, depth + 1)
            self.expect(")")
            return inside
        raise Misplaced(
            at, "formula.ends_early" if kind == "end" else "formula.unexpected", found=text
        )

    def _call(self, name: str, at: int, depth: int) -> Node:
        parts: list[Node] = []
        while not parts or self.next.text == ",":
            self.take()
            if self.next.text == ")" and name.endswith(("mean", "std")):
                raise Misplaced(at, "formula.use_center")
            part = self.expression(0, depth)
            if self.next.text == "=" and part.kind == "name":
                self.take()
                setting = self.expression(0, depth)
                if setting.kind == "name":
                    setting = Node("text", setting.value, at=setting.at)
                part = Node("option", part.value, (setting,), part.at)
            parts.append(part)
        self.expect(")")
        return Node("call", name, tuple(parts), at)


def quoted(name: str) -> str:
    """A column's name as it is written in a formula."""
    found = _TOKEN.fullmatch(name)
    bare = found and found["word"] == name.translate(_NARROW) and name not in (".", "．", "。")
    if bare:
        return name
    # Shells run backticks inside double quotes, so single quotes are safer to copy.
    return "`" + name.replace("`", "``") + "`" if "'" in name else f"'{name}'"


def written(node: Node, quote: bool = True, around: int = 0) -> str:
    """The tree as text that parses back to it or, without `quote`, as it is shown to readers.

    It gets brackets unless its own precedence is above the one `around` it.
    """
    kind, parts = node.kind, node.parts
    if kind == "name":
        return quoted(node.value) if quote else node.value
    if kind == "number":
        return node.value
    if kind == "text":
        mark = "'" if '"' in node.value else '"'
        return (
            node.value
            if node.value == "True" and around == _IN_OPTION
            else mark + node.value + mark
        )
    if kind == "option":
        return f"{node.value}={written(parts[0], quote, _IN_OPTION)}"
    if kind == "call":
        return f"{node.value}({', '.join(written(part, quote) for part in parts)})"
    if kind == "negative":
        own, text = _NEGATION, "-" + written(parts[0], quote, _NEGATION)
    elif kind == "sum":
        own, text = _PRECEDENCE["+"], written(parts[0], quote, _PRECEDENCE["+"])
        for part in parts[1:]:
            sign, part = ("-", part.parts[0]) if part.kind == "negative" else ("+", part)
            text += f" {sign} {written(part, quote, own)}"
    else:
        own, gap = _PRECEDENCE[kind], "" if kind in "^:" else " "
        left = written(parts[0], quote, own - (kind != "^"))
        right = written(parts[1], quote, own - (kind == "^"))
        if kind in ("==", "!=") and parts[1].kind == "name" and right.startswith("'"):
            right = f"({right})"  # there, bare quotes would be text and not a column
        text = f"{left}{gap}{kind}{gap}{right}"
    return f"({text})" if own <= around else text
