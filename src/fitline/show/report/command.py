"""The command, and the Python, that make a result again. Both are written from its call."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

from fitline.calls.call import Call
from fitline.messages import language, say
from fitline.quoting import SHELLS, command_line
from fitline.tables.options import SEPARATOR_NAMES

# These are off unless their flag is given, so they have no flag that turns them off.
_NO_NEGATION = ("ordered", "keep_totals", "intercept")
_MOST_ITEMS = 24  # in a list of new rows


@dataclass(frozen=True)
class Recipe:
    lines: dict[str, str]  # the command, by the shells that take it; "" if all do
    python: str
    before_lines: str
    before_python: str


def recipe(
    call: Call,
    report: str,
    options: Mapping[str, Any],
    flags: Mapping[str, Any],
    demo: Mapping[str, list[int]] | None = None,
) -> Recipe:
    """`options` are the report's, and `flags` those of the command that asked for it.

    `demo` is the data of `fitline demo`, which has no file.
    """
    files, report, place = _placed(call, report)
    typed = {name: value for name, value in options.items() if _is_literal(value)}
    absent = [*call.untyped, *(n for n, v in options.items() if n not in typed and v is not None)]
    words = _words(call, files, report, flags) if demo is None else _demo_words()
    lines: dict[str, list[str]] = {}
    for shell in SHELLS if words else ():
        lines.setdefault(command_line(words, shell), []).append(shell)
    sentences = [say("report.untyped", names=absent)] if absent else []
    if call.is_updated:
        sentences.append(say("report.updated"))
    elif files:
        sentences.append(say("report.in_python" if words else f"reading.python_{place}"))
    else:
        sentences.append(say("report.in_python" if demo else "report.with_data"))
    return Recipe(
        {", ".join(shells) * (len(lines) > 1): line for line, shells in lines.items()},
        _python(call, files, report, typed, demo),
        say("report.in_terminal" if demo else f"reading.shell_{place}"),
        " ".join(sentences),
    )


def _placed(call: Call, report: str) -> tuple[list[str], str, str]:
    """The paths to write, and the folder that they start from: "same", "report" or "data".

    An absolute path may hold a user's name, so it is cut down to what the command needs.
    """
    paths, target = [PurePath(path) for path in call.files], PurePath(report)
    if not call.has_folders or not paths:
        return list(call.files), target.name, "data"
    if not any(path.is_absolute() for path in paths):
        written = target.name if target.is_absolute() else target.as_posix()
        return [path.as_posix() for path in paths], written, "same"
    whole = [Path(os.path.expanduser(path)).absolute() for path in paths]
    folder, place = Path(os.path.expanduser(report)).absolute().parent, "report"
    if not all(path.is_relative_to(folder) for path in whole):
        # The nearest folder that all of them share, above any wildcard.
        shared = Path(os.path.commonpath([path.parent for path in whole]))
        folder, place = next((f for f in (shared, *shared.parents) if f.is_dir()), shared), "data"
    return [path.relative_to(folder).as_posix() for path in whole], target.name, place


def _python(
    call: Call,
    files: list[str],
    report: str,
    options: Mapping[str, Any],
    demo: Mapping[str, Any] | None,
) -> str:
    is_file = files and files != ["-"]
    data = "data" if not is_file else _literal(files[0]) if len(files) == 1 else _literal(files)
    arguments = ["X", "y"] if call.formula is None else [_literal(call.formula), data]
    arguments += [f"{name}={_literal(value)}" for name, value in call.options.items()]
    arguments += [f"{name}={name}" for name in call.untyped]
    arguments += [f'lang="{language()}"'] * (language() != "en")
    fit = f"fitline.{call.parent or call.function}({', '.join(arguments)})"
    for at, key in enumerate(call.keys, 1):
        is_candidate = call.parent is not None and at == len(call.keys)
        fit += f"{'.fits' * is_candidate}[{_literal(key)}]"
    own = [
        f"{n}={_literal(value)}" for n, value in options.items() if (n, value) != ("level", 0.95)
    ]
    lines = ["import fitline", "", *([f"data = {_literal(demo)}"] if demo else [])]
    return "\n".join([*lines, f"fit = {fit}", f"fit.report({', '.join([_literal(report), *own])})"])


def _demo_words() -> list[str]:
    return ["fitline", "demo", *["--lang", language()] * (language() != "en")]


def _words(call: Call, files: list[str], report: str, flags: Mapping[str, Any]) -> list[str]:
    """None of them, unless one command gives just this result."""
    if len(files) != 1 or call.formula is None or call.untyped or call.keys:
        return []
    formula = " ".join(call.formula.splitlines()) + " - 1" * (
        call.options.get("intercept") is False
    )
    # A leading dash would make an option of either.
    file = "./" * (files[0].startswith("-") and files[0] != "-") + files[0]
    words = [
        "fitline",
        call.function.replace("_", "-"),
        file,
        " " * formula.startswith("-") + formula,
    ]
    separators = {mark: name for name, mark in SEPARATOR_NAMES.items()}
    for name, value in {**flags, **call.options}.items():
        flag = name.replace("_", "-")
        if value is False:
            words += [] if name in _NO_NEGATION else [f"--no-{flag}"]
        elif value is True:
            words += [] if name == "intercept" else [f"--{flag}"]
        else:
            values = (value or [""]) if isinstance(value, list | tuple) else [value]
            values = [separators.get(own, own) for own in values] if name == "separator" else values
            # PowerShell drops an empty argument.
            words += [
                w
                for own in values
                for w in ([f"--{flag}="] if own == "" else [f"--{flag}", str(own)])
            ]
    return [*words, *["--lang", language()] * (language() != "en"), "--report", report]


def _is_literal(value: object) -> bool:
    if isinstance(value, list | tuple | dict) and type(value) in (list, tuple, dict):
        items = [*value, *value.values()] if isinstance(value, dict) else value
        return len(items) <= _MOST_ITEMS and all(v is None or _is_literal(v) for v in items)
    return type(value) in (str, int, bool) or (type(value) is float and abs(value) < float("inf"))


def _literal(value: object) -> str:
    text = repr(value)
    return f'"{text[1:-1]}"' if isinstance(value, str) and '"' not in value else text
