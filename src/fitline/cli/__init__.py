"""The command line: a thin layer over the library's calls."""

import io
import os
import sys

from fitline.errors import FitlineError
from fitline.messages import say


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A console or pipe in GBK or cp1252 cannot take every column name.
            stream.reconfigure(errors="backslashreplace")
    # Under an ASCII locale, Chinese arguments arrive as escaped UTF-8 bytes.
    sys.argv = [
        word.encode("utf-8", "surrogateescape").decode("utf-8", "surrogateescape")
        for word in sys.argv
    ]
    try:
        # Each of these adds its commands.
        from fitline.cli import demo, explain, ols, plot, predict, remedies  # noqa: F401
        from fitline.cli.app import app

        app(prog_name="fitline")
    except KeyboardInterrupt:
        sys.exit(130)
    except (FitlineError, MemoryError) as error:
        text = str(error) if isinstance(error, FitlineError) else say("cli.memory")
        print(f"fitline: {text.rstrip()}", file=sys.stderr)
        sys.exit(2)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
