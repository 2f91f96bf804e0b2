"""The command, and the Python, that make a result again."""

import re
import shlex
from collections.abc import Mapping
from typing import Any

from fitline.fits.groups import Groups
from fitline.fits.least_squares import LeastSquares
from fitline.messages import language

_BARE = re.compile(r"[\w./:=,+@-]+")
# Within double quotes, these mean something to a Unix shell or to the Windows one.
_ACTIVE = re.compile(r'["$`\\!%]')
# The settings that are switched off by a flag of their own.
_NEGATED = ("shuffle", "standardize", "correct")


def untyped(result: Any) -> list[str]:
    """The options that were given as arrays, which the record of the call does not hold."""
    given = {
        "weights": result.account.weights is not None,
        "by": isinstance(result, Groups),
        "cluster": isinstance(result, LeastSquares) and bool(result.covariance.choice.cluster),
        "groups": "grouped"
        in (getattr(result, "fold_kind", ""), getattr(getattr(result, "tuning", None), "kind", "")),
    }
    return [name for name in given if given[name] and name not in result.account.call.options]


def python(result: Any, report: str, options: Mapping[str, Any]) -> str:
    call = result.account.call
    data = "data" if call.file is None else _literal(call.file)
    arguments = ["X", "y"] if call.formula is None else [_literal(call.formula), data]
    arguments += [f"{name}={_literal(value)}" for name, value in call.options.items()]
    arguments += [f"{name}={name}" for name in untyped(result)]
    arguments += [f'lang="{language()}"'] * (language() != "en")
    fit = f"fitline.{call.function}({', '.join(arguments)})"
    own = [
        f"{name}={_literal(value)}"
        for name, value in options.items()
        if _is_literal(value) and (name, value) != ("level", 0.95)
    ]
    return f"import fitline\n\nfit = {fit}\nfit.report({', '.join([_literal(report), *own])})"


def shell(result: Any, report: str, flags: Mapping[str, Any]) -> str | None:
    """None unless the data were a file and every option can be typed. `flags` are the command's."""
    call = result.account.call
    if call.file is None or call.formula is None or untyped(result):
        return None
    formula = call.formula + " - 1" * (call.options.get("intercept") is False)
    file = "./" * (call.file.startswith("-") and call.file != "-") + call.file
    words = ["fitline", call.function.replace("_", "-"), file, formula]
    for name, value in {**flags, **call.options}.items():
        flag = name.replace("_", "-")
        if value is False:
            words += [f"--no-{flag}"] * (name in _NEGATED)
        elif value is True:
            words += [f"--{flag}"] * (name not in ("shuffle", "intercept"))
        else:
            values = value if isinstance(value, list | tuple) else [value]
            words += [word for own in values for word in (f"--{flag}", str(own))]
    words += ["--lang", language()] * (language() != "en")
    return " ".join(map(_quoted, [*words, "--report", report]))


def _quoted(word: str) -> str:
    if _BARE.fullmatch(word):
        return word
    return shlex.quote(word) if _ACTIVE.search(word) else f'"{word}"'


def _is_literal(value: object) -> bool:
    if type(value) in (list, tuple, dict):
        items = [*value, *value.values()] if isinstance(value, dict) else value
        return len(items) <= 24 and all(v is None or _is_literal(v) for v in items)  # type: ignore[arg-type, attr-defined]
    return type(value) in (str, int, float)


def _literal(value: object) -> str:
    text = repr(value)
    return f'"{text[1:-1]}"' if isinstance(value, str) and '"' not in value else text
