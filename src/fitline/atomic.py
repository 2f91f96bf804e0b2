"""Writing a file so that a failure or Ctrl-C loses nothing and leaves nothing behind."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fitline.errors import FitlineError


def check_output(path: str | os.PathLike[str], inputs: Iterable[Path] = ()) -> Path:
    """The file that `path` names, unless it is one of the inputs or cannot be a file."""
    target = Path(path).expanduser().resolve()
    if target.exists() and any(p.exists() and target.samefile(p) for p in inputs):
        raise FitlineError("common.output_is_input", path=str(path))
    if (target.exists() and not target.is_file()) or not target.parent.is_dir():
        raise FitlineError("common.output_has_no_place", path=str(path))
    return target


@contextmanager
def atomic_path(path: str | os.PathLike[str], inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """A scratch path to write to, which replaces `path` only if the block succeeds."""
    target = check_output(path, inputs)
    scratch = target.with_name(f".fitline-{os.urandom(6).hex()}{target.suffix}")
    try:
        scratch.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, scratch)
        yield scratch
        scratch.replace(target)
    except OSError as error:
        reason = error.strerror or str(error)
        raise FitlineError("common.cannot_write", path=str(path), reason=reason) from error
    finally:
        scratch.unlink(missing_ok=True)
