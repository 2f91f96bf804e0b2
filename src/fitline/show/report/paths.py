"""Where a report may go. Nothing here loads Matplotlib, so a slip is caught at once."""

import os
from pathlib import Path

from fitline.errors import FitlineError


def checked_page(path: str | os.PathLike[str]) -> str | os.PathLike[str]:
    """A page under another ending would not open, and may be a data file named by mistake."""
    is_path = isinstance(path, str | os.PathLike)
    if not is_path or Path(path).suffix.lower() not in (".html", ".htm"):
        raise FitlineError("report.bad_format", path=str(path))
    return path
