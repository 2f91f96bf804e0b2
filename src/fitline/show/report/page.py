"""Putting a report together and writing it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

import fitline
from fitline.atomic import atomic_path, check_output
from fitline.errors import FitlineError
from fitline.fitting.options import check_options
from fitline.kinds.compare.model import Ranking
from fitline.kinds.learning.model import LearningErrors
from fitline.messages import plain, say
from fitline.models.groups import GroupSet
from fitline.models.model import Model
from fitline.results.result import Result
from fitline.show import html, sections, working
from fitline.show.document import Document, Heading, Paragraph
from fitline.show.members import fitted_groups, responses_of
from fitline.show.plots.request import PlotSpec
from fitline.show.report import answer, command, pictures
from fitline.show.report.calculator import Calculator, calculator_of
from fitline.show.report.fonts import font_face
from fitline.show.report.paths import checked_page
from fitline.show.symbols import closed_up

OPTIONS = ("title", "predict", "weights", "level", "xlabel", "ylabel", "xlim", "ylim")
# Characters for the calculator, and for it and the pictures together. With the text and the font,
# these keep a page under 2 MB.
CALCULATOR_ROOM, HEAVY_ROOM = 600_000, 1_400_000
MOST_RESPONSES, MOST_IN_FULL = 12, 3
MOST_CHECKED_GROUPS = 12
MOST_WORKED_COLUMNS = 40

_HERE = Path(__file__).parent


@dataclass(frozen=True)
class Chapter:
    """What a report says of one response."""

    response: str
    equation: str
    answer: list[str]
    figures: list[tuple[str, str]]
    findings: list[str]
    all_clear: str
    pictures: list[pictures.Picture]
    calculator: Calculator | None
    calculator_note: str
    tables: Document
    working: Document
    data: Document


def write(
    result: Result,
    path: str | os.PathLike[str],
    options: Mapping[str, Any],
    extras: Document | None = None,
    flags: Mapping[str, Any] | None = None,
) -> Path:
    """From the command line, `extras` are further tables and `flags` are what asked for them."""
    target = check_output(checked_page(path), result.paths)
    simple = {name: value for name, value in options.items() if isinstance(value, str | float)}
    flags = {name: v for name, v in simple.items() if name != "predict"} if flags is None else flags
    content = page(result, os.fspath(path), options, extras, flags)
    with atomic_path(path, result.paths) as scratch:
        scratch.write_bytes(content)
    return target


def page(
    result: Result,
    name: str,
    options: Mapping[str, Any],
    extras: Document | None = None,
    flags: Mapping[str, Any] | None = None,
    demo: Mapping[str, list[int]] | None = None,
) -> bytes:
    """`name` is the file's. `flags` and `demo` are for the command that makes it again."""
    check_options("report", options, OPTIONS)
    request = PlotSpec.of(options)
    members = responses_of(result)
    shown = members[:MOST_RESPONSES]
    parts = [_part(own, request, f"r{at}", len(shown)) for at, own in enumerate(shown)]
    first, call = members[0], members[0].provenance.call
    if len(members) > 1:
        call = replace(call, keys=())
    responses = [own.response for own in members]
    text = _template().render(
        lang=html.language_tag(),
        title=request.title or closed_up(_title(responses, first.design.predictors)),
        method=answer.method_of(first),
        formula=sections.shortened(call.formula or str(first.design.formula), 300),
        file=sections.shortened(", ".join(call.file_names)),
        parts=parts,
        left_out=len(members) - len(shown),
        extras=extras,
        recipe=command.recipe(call, name, options, flags or {}, demo),
        version=fitline.__version__,
    )
    return text.replace("/* font */", font_face(text), 1).encode("utf-8", "backslashreplace")


@cache
def _template() -> jinja2.Template:
    def read(name: str) -> str:
        return (_HERE / name).read_text("utf-8")

    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {
        "text": lambda text: Markup(html.inline(text)),
        "plain": plain,
        # A browser would turn a carriage return in an attribute into a line feed.
        "exact": lambda text: Markup(str(escape(text)).replace("\r", "&#13;")),
        "equation": lambda text: Markup(html.equation(text)),
        "blocks": lambda document: Markup(html.render(document, top=2)),
    }
    own = {
        "style": Markup(html.style() + read("page.css")),
        "script": Markup(read("calculator.js")),
    }
    return environment.from_string(read("page.html"), {"say": say, **own})


def _title(responses: list[str], predictors: tuple[str, ...]) -> str:
    names = [*responses[:4], *["..."] * (len(responses) > 4)]
    if not predictors:
        return say("report.title_mean", y=names)
    if len(predictors) > 3:
        return say("report.title_many", y=names, count=len(predictors))
    return say("report.title", y=names, x=predictors)


def _part(result: Any, request: PlotSpec, prefix: str, count: int) -> Chapter:
    fit = result.best if isinstance(result, Ranking) else result
    tables, data = _sections(result.document())
    if isinstance(result, Ranking):
        own, data = _sections(fit.document())
        tables += [Heading(say("report.recommended")), *own[1:]]
    findings, all_clear = _findings(result)
    plans = pictures.planned(result, _for_plot(result, request), count > MOST_IN_FULL)
    made, note = _calculator(fit, request, CALCULATOR_ROOM // count)
    room = HEAVY_ROOM // count - (0 if made is None else made.size)
    return Chapter(
        result.response,
        sections.shortened(fit.equation, 700) if isinstance(fit, Model) else "",
        list(map(closed_up, answer.sentences(result, request.level))),
        answer.key_figures(result),
        findings,
        all_clear,
        pictures.drawn(plans, prefix, room),
        made,
        note,
        tables,
        _working(fit) if isinstance(fit, Model) and count <= MOST_IN_FULL else [],
        data,
    )


def _for_plot(result: Any, request: PlotSpec) -> PlotSpec:
    """A report's options serve the whole page, so a plot that cannot use one does not refuse it."""
    return replace(
        request, given=(), predict=request.predict if isinstance(result, Model) else None
    )


def _sections(document: Document) -> tuple[Document, Document]:
    """A summary's tables, and its account of the data. Its opening and findings go elsewhere."""
    tables: Document = []
    data: Document = []
    into: Document = []
    for block in document:
        if isinstance(block, Heading) and block.level == 2:
            into = {say("summary.data"): data, say("summary.findings"): []}.get(block.text, tables)
        into.append(block)
    return tables, data[1:]


def _findings(result: Any) -> tuple[list[str], str]:
    """The findings, and what to say besides."""
    if isinstance(result, LearningErrors):
        return [], ""
    if isinstance(result, GroupSet):
        fits = fitted_groups(result, MOST_CHECKED_GROUPS)
        found = [
            say("summary.title", title=name, formula=finding.message)
            for name, fit in fits.items()
            for finding in fit.findings()
        ]
        if len(fits) < len(result):
            return found, say("report.groups_checked", count=len(fits), total=len(result))
        return found, "" if found else _all_clear(next(iter(fits.values())))
    fit = result.best if isinstance(result, Ranking) else result
    # The recommended model's own findings count too, unless the comparison has said the same.
    by_kind = {finding.kind: finding for finding in result.findings()}
    by_kind |= {finding.kind: finding for finding in fit.findings() if finding.kind not in by_kind}
    found = [finding.message.text() for finding in by_kind.values()]
    return found, "" if found else _all_clear(fit)


def _all_clear(result: Any) -> str:
    tests = getattr(result, "diagnostics", None)
    if tests is None:
        return say("report.no_findings")
    checked = tests.durbin_watson == tests.durbin_watson
    return say("summary.no_findings" if checked else "report.unchecked")


def _calculator(model: Any, request: PlotSpec, room: int) -> tuple[Calculator | None, str]:
    if isinstance(model, LearningErrors):
        if request.predict is not None:
            raise FitlineError("remedies.not_a_model")
        return None, ""
    return calculator_of(model, request, room)


def _working(fit: Model) -> Document:
    if not fit.has_rows or not fit.design.width:
        return []
    if working.width_of(fit) > MOST_WORKED_COLUMNS:
        return [Paragraph(say("report.working_too_wide", count=MOST_WORKED_COLUMNS), "note")]
    has_coefficients = any(b == b for b in fit.coef.values())
    return working.written(working.solution(fit)) if has_coefficients else []
