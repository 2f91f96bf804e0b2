"""Results as polars frames. polars is imported only when a table is asked for."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl


def frame(columns_or_rows: dict[str, Any] | list[dict[str, Any]]) -> "pl.DataFrame":
    import polars as pl

    return pl.DataFrame(columns_or_rows, infer_schema_length=None)
