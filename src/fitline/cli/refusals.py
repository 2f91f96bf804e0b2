"""A failure of the system, in fitline's words."""

from fitline.errors import FitlineError
from fitline.messages import Message


def refusal(error: OSError) -> FitlineError:
    """What to say when the system fails a read or a write that no other message covers."""
    reason: str | Message = error.strerror or str(error)
    if isinstance(error.filename, str):
        reason = Message("common.of_file", path=error.filename, reason=reason)
    return FitlineError("common.system_failed", reason=reason)
