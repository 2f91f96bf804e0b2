"""The closed table of functions, and checking the calls that a formula makes."""

import difflib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from fitline.formula.syntax import Misplaced, Node

MAX_DEGREE = 30

ELEMENTWISE: dict[str, Callable[[Any], Any]] = {
    "I": np.positive,
    "log": np.log,
    "ln": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "exp": np.exp,
    "expm1": np.expm1,
    "sqrt": np.sqrt,
    "cbrt": np.cbrt,
    "abs": np.abs,
    "sign": np.sign,
    "floor": np.floor,
    "ceiling": np.ceil,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "tanh": np.tanh,
    "asinh": np.arcsinh,
}
# These learn constants from the training rows.
LEARNING = ("center", "scale", "poly")
_SPELLINGS = {"factor": "C", "as.factor": "C", "centre": "center", "ceil": "ceiling"}
_KNOWN = (*ELEMENTWISE, *LEARNING, "C")


def checked(node: Node, whole_factor: bool = True) -> Node:
    """An arithmetic expression in its one spelling. Only a whole factor may be C() or poly()."""
    if node.kind in ("dot", ":", "option"):
        raise Misplaced(node.at, "formula.not_arithmetic")
    if node.kind != "call":
        return replace(node, parts=tuple(checked(part, False) for part in node.parts))
    name = _SPELLINGS.get(node.value, node.value.removeprefix("np."))
    if name not in _KNOWN:
        if name.endswith(("mean", "std", "sd")):
            raise Misplaced(node.at, "formula.use_center")
        nearest = difflib.get_close_matches(name.lower(), _KNOWN, 3, 0.0)
        raise Misplaced(node.at, "formula.unknown_function", name=name, nearest=nearest)
    if name in ("C", "poly") and not whole_factor:
        raise Misplaced(node.at, "formula.whole_factor", name=name)
    first, rest = checked(node.parts[0], False), node.parts[1:]
    if name == "poly":
        rest = _poly_options(node)
    elif rest and not (name == "C" and len(rest) == 1 and _is_reference(rest[0])):
        key = "formula.c_usage" if name == "C" else "formula.one_argument"
        raise Misplaced(rest[0].at, key, name=name)
    return Node("call", name, (first, *rest), node.at)


def _is_reference(option: Node) -> bool:
    named = option.kind == "option" and option.value == "ref"
    return named and option.parts[0].kind in ("text", "number")


def _poly_options(call: Node) -> tuple[Node, ...]:
    degree, raw = "", "false"
    for place, part in enumerate(call.parts[1:]):
        key, given = (part.value, part.parts[0]) if part.kind == "option" else ("", part)
        if given.kind == "number" and (key == "degree" or (not key and place == 0)):
            degree = given.value
        elif key == "raw" and given.value.lower() in ("true", "t", "false", "f"):
            raw = given.value.lower()
        else:
            raise Misplaced(part.at, "formula.poly_usage", limit=MAX_DEGREE)
    if not degree.isdecimal() or not 1 <= float(degree) <= MAX_DEGREE:
        raise Misplaced(call.at, "formula.poly_usage", limit=MAX_DEGREE)
    flag = (Node("option", "raw", (Node("text", "True"),)),) if raw[0] == "t" else ()
    return (Node("number", str(int(float(degree)))), *flag)


def calls(node: Node, name: str) -> bool:
    return node.kind == "call" and node.value == name


def degree_of(call: Node) -> int:
    """How many columns a numeric factor makes."""
    return int(call.parts[1].value) if calls(call, "poly") else 1


def is_raw_poly(node: Node) -> bool:
    return calls(node, "poly") and len(node.parts) == 3


def learns(node: Node) -> bool:
    return node.kind == "call" and node.value in LEARNING and not is_raw_poly(node)
