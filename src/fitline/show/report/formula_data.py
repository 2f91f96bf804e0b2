"""A design as data for the page's calculator, which walks it as a tree and never runs it."""

from typing import Any

from fitline.formula.design import Design
from fitline.formula.functions import calls, is_raw_poly
from fitline.formula.syntax import Node, written
from fitline.show.inputs import bare


def columns_data(design: Design, used: list[int]) -> dict[str, Any]:
    """Each column as a product of factors: pairs of a factor's place and its level or degree."""
    # A factor that has no column in use must still be defined, and at a level that was seen.
    checked = (f for f in design.formula.factors() if f.kind != "name" or f in design.levels)
    places = {factor: at for at, factor in enumerate(dict.fromkeys(checked))}
    levels = {f: {level: at for at, level in enumerate(own)} for f, own in design.levels.items()}
    columns = []
    for at in used:
        exact = design.rounded.get(at + 1)
        key = design.keys[at] if exact is None else [(factor, 0) for factor in exact]
        columns.append(
            [
                [places.setdefault(f, len(places)), levels[f][c] if isinstance(c, str) else c]
                for f, c in key
            ]
        )
    return {"columns": columns, "factors": [_factor(design, factor) for factor in places]}


def _factor(design: Design, factor: Node) -> dict[str, Any]:
    own: dict[str, Any] = {"name": written(factor, quote=False)}
    if factor in design.levels:
        return own | {"of": _tree(design, bare(factor)), "levels": design.levels[factor]}
    if not calls(factor, "poly"):
        return own | {"of": _tree(design, factor)}
    basis = None if is_raw_poly(factor) else vars(design.bases[factor])
    return own | {"of": _tree(design, factor.parts[0]), "powers": True, "basis": basis}


def _tree(design: Design, node: Node) -> dict[str, Any]:
    tree: dict[str, Any] = {"kind": node.kind, "value": node.value}
    if node.parts:
        tree["parts"] = [_tree(design, part) for part in node.parts]
    return tree | ({"basis": vars(design.bases[node])} if node in design.bases else {})
