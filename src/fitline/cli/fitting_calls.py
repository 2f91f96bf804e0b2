"""The library's fitting calls, found without loading any."""

import fitline
from fitline.messages import catalogue, kind_names


def fitting_calls() -> dict[str, str]:
    """Each exported fitting call, with the kind whose catalogue describes its command."""
    return {
        name: kind
        for kind in sorted(kind_names(), key=lambda kind: kind != "ols")
        for key in catalogue("en", kind)
        if key.startswith("command_") and (name := key.removeprefix("command_")) in dir(fitline)
    }
