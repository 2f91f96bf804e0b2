"""Writing a file so that a failure or Ctrl-C loses nothing and leaves nothing behind."""

import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fitline.errors import FitlineError


def checked_path(path: object) -> str | os.PathLike[str]:
    if not isinstance(path, str | os.PathLike):
        raise FitlineError("common.not_a_path", kind=type(path).__name__)
    return path


def check_output(path: str | os.PathLike[str], inputs: Iterable[Path] = ()) -> Path:
    """The file that `path` names, unless it is one of the inputs or cannot be a file."""
    checked_path(path)
    with _explained(path, OSError, ValueError):
        # Unlike Path's own methods, these leave an unknown ~user and a loop of links to the system.
        target = Path(os.path.realpath(os.path.expanduser(path)))
        found = _status(target)
        if found and any(os.path.exists(p) and os.path.samestat(found, p.stat()) for p in inputs):
            raise FitlineError("common.output_is_input", path=str(path))
        is_file = stat.S_ISREG(found.st_mode) if found else os.path.basename(path) != ""
        if not is_file or not target.parent.is_dir():
            raise FitlineError("common.output_has_no_place", path=str(path))
    return target


@contextmanager
def atomic_path(path: str | os.PathLike[str], inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """A scratch path to write to, which replaces `path` only if the block succeeds."""
    target = check_output(path, inputs)
    scratch = target.with_name(f".fitline-{os.urandom(6).hex()}{target.suffix}")
    try:
        with _explained(path, OSError):
            scratch.touch(exist_ok=False)
            if target.exists():
                shutil.copymode(target, scratch)
            yield scratch
            scratch.replace(target)
    finally:
        with suppress(OSError):
            scratch.unlink()


def _status(target: Path) -> os.stat_result | None:
    try:
        return target.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None


@contextmanager
def _explained(path: str | os.PathLike[str], *failures: type[Exception]) -> Iterator[None]:
    try:
        yield
    except FitlineError:
        raise
    except failures as error:
        reason = getattr(error, "strerror", None) or str(error)
        raise FitlineError("common.cannot_write", path=str(path), reason=reason) from error
