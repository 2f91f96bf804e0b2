"""Model files: strict, versioned JSON with no rows and no code. See docs/model-files.md."""

import hashlib
import json
import os
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from fitline.atomic import atomic_path, checked_path
from fitline.errors import FitlineError
from fitline.fitting.provenance import Provenance
from fitline.fitting.scores import Score
from fitline.frozen import FrozenDict
from fitline.inference.finding import Finding
from fitline.models.groups import GroupSet
from fitline.models.model import Model
from fitline.models.responses import ResponseSet
from fitline.results.result import Result
from fitline.storage.design_record import design_from, design_record
from fitline.storage.migration import migrated
from fitline.storage.provenance_record import provenance_from, provenance_record
from fitline.storage.record import Damaged, Record, strict

FORMAT = "fitline-model"
VERSION = 2
MAX_BYTES = 2 << 30

# The class behind each `kind`.
KINDS = {
    "ols": "fitline.kinds.ols.model:OlsModel",
    "penalized": "fitline.kinds.penalized.model:PenalizedModel",
    "pcr": "fitline.kinds.pcr.model:PcrModel",
    "select": "fitline.kinds.select.model:SelectedModel",
}


def save(result: Result, path: str | os.PathLike[str]) -> None:
    model = strict(_record(result))
    content = {"format": FORMAT, "version": VERSION, "sha256": checksum(model), "model": model}
    # Loading a model, updating it and saving it under its own name loses nothing.
    with atomic_path(path, [p for p in result.paths if not _is_model_file(p)]) as scratch:
        scratch.write_text(_laid_out(content, 0) + "\n", "utf-8", "backslashreplace")


def _is_model_file(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return f'"{FORMAT}"'.encode() in file.read(100)


def load(path: str | os.PathLike[str]) -> Any:
    """The fit that `save` wrote. It summarises and predicts as it did, but has no training rows."""
    file, name = Path(os.path.expanduser(checked_path(path))), str(path)
    try:
        if file.stat().st_size > MAX_BYTES:
            raise FitlineError("model.not_a_model", path=name)
        text = file.read_bytes()
    except (OSError, ValueError) as error:
        if isinstance(error, FitlineError):
            raise
        reason = getattr(error, "strerror", None) or str(error)
        raise FitlineError("model.unreadable", path=name, reason=reason) from error
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        key = "model.cut_short" if FORMAT.encode() in text[:100] else "model.not_a_model"
        raise FitlineError(key, path=name) from error
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise FitlineError("model.not_a_model", path=name)
    try:
        record = Record(content)
        if (version := record["version"].count(1)) > VERSION:
            raise FitlineError("model.newer", path=name, version=version, known=VERSION)
        record.require(len(content) == 4)
        if record["sha256"].text() != checksum(record["model"].value):
            raise FitlineError("model.changed", path=name)
        model = migrated(record["model"], version)
        with np.errstate(all="ignore"):
            return _result(model, (file,), ("responses", "groups"))
    except (Damaged, RecursionError) as error:
        raise FitlineError("model.damaged", path=name, place=str(error)[:200]) from error


def checksum(model: Any) -> str:
    """Of the content and not of its layout, so that reformatting a file does no harm."""
    return hashlib.sha256(
        json.dumps(model, sort_keys=True, separators=(",", ":")).encode()
    ).hexdigest()


def _laid_out(value: Any, depth: int) -> str:
    """A line for each key near the top, with long lists of numbers kept on one."""
    if not isinstance(value, dict) or not value or depth > 2:
        return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    pad = "\n" + " " * (depth + 1)
    lines = (
        f"{pad}{_laid_out(key, 0)}: {_laid_out(item, depth + 1)}" for key, item in value.items()
    )
    return "{" + ",".join(lines) + pad[:-1] + "}"


def _record(result: Any) -> dict[str, Any]:
    if isinstance(result, ResponseSet):
        return {"kind": "responses", "fits": [_record(fit) for fit in result.values()]}
    if not isinstance(result, Model | GroupSet):
        return _record(result.best)
    common = {
        "design": design_record(result.design),
        "account": provenance_record(result.provenance, result.design),
    }
    if isinstance(result, GroupSet):
        outcomes = zip(
            result.labels, result.sizes, result.outcomes(range(len(result))), strict=True
        )
        groups = [
            {"labels": key, "size": size, "fit": _record(fit), "failure": None}
            if isinstance(fit, Model)
            else {"labels": key, "size": size, "fit": None, "failure": fit}
            for key, size, fit in outcomes
        ]
        return {
            "kind": "groups",
            **common,
            "by": result.by,
            "as_text": result.as_text,
            "groups": groups,
        }
    return {
        "kind": result.kind,
        "equation": result.equation,
        "coef": result.coef,
        **common,
        "ranges": result.ranges,
        "smearing": result.smearing,
        "missing_codes": [found.message for found in result.missing_codes],
        "train": result.train,
        "test": result.test,
        "fit": result.to_record(),
    }


def _result(record: Record, paths: tuple[Path, ...], containers: tuple[str, ...]) -> Any:
    kind = record["kind"].text()
    record["kind"].require(kind in KINDS or kind in containers)
    if kind == "responses":
        fits = [_result(item, paths, ("groups",)) for item in record["fits"].each()]
        record["fits"].require(fits)
        return ResponseSet({fit.response: fit for fit in fits})
    design, provenance = (
        design_from(record["design"]),
        replace(provenance_from(record["account"]), paths=paths),
    )
    if provenance.inputs:
        record["account"]["inputs"].require(set(design.predictors) <= set(provenance.inputs))
    if kind == "groups":
        return _groups(record, design, provenance)
    module, _, name = KINDS[kind].partition(":")
    fit = getattr(import_module(module), name).from_record(design, provenance, record["fit"])
    ranges = {name: tuple(bounds.numbers(2).tolist()) for name, bounds in record["ranges"].items()}
    record["ranges"].require(set(ranges) <= set(design.predictors))
    test = _score(record["test"]) if record["test"] else None
    fit.remember(
        ranges=FrozenDict(ranges),
        missing_codes=tuple(
            Finding("missing_code", item.message()) for item in record["missing_codes"].each()
        ),
        smearing=record["smearing"].number(),
        train=_score(record["train"]),
        test=test,
    )
    return fit


def _groups(record: Record, design: Any, provenance: Provenance) -> GroupSet:
    by, groups = record["by"].texts(), record["groups"].each()
    as_text = tuple(flag.truth() for flag in record["as_text"].each())
    labels = [group["labels"].texts() for group in groups]
    record["groups"].require(
        by and groups and all(len(key) == len(by) == len(as_text) for key in labels)
    )
    outcomes = [
        _result(g["fit"], provenance.paths, ()) if g["fit"] else g["failure"].message()
        for g in groups
    ]
    sizes = np.array([group["size"].count() for group in groups])
    return GroupSet(design, provenance, by, as_text, labels, sizes, dict(enumerate(outcomes)))


def _score(record: Record) -> Score:
    return Score(record["n"].count(), *(record[name].number() for name in ("rmse", "mae", "r2")))
