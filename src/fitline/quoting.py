"""Command lines that can be pasted into a shell."""

import os
import re
import shlex
from collections.abc import Sequence

SHELLS = ("sh", "cmd.exe", "PowerShell")

_BARE = re.compile(r"[\w./:+=-]+")
# Within double quotes, each shell still acts on these. `!=` recalls no history.
_ACTIVE = {
    "sh": re.compile(r'["$`\\]|!(?![=\s])'),
    "cmd.exe": re.compile(r'"|%.*%|\\$'),
    "PowerShell": re.compile(r'["$`“”„]'),
}


def command_line(words: Sequence[str], shell: str | None = None) -> str:
    """In double quotes wherever that is safe, since all shells read those alike.

    The default shell is this system's.
    """
    shell = shell or ("cmd.exe" if os.name == "nt" else "sh")
    return " ".join(_quoted(word, shell) for word in words)


def _quoted(word: str, shell: str) -> str:
    # PowerShell would split -999.9 at its point, as it does a parameter's name.
    if _BARE.fullmatch(word) and not (word.startswith("-") and "." in word):
        return word
    if not _ACTIVE[shell].search(word):
        return f'"{word}"'
    if shell == "sh":
        return shlex.quote(word)
    if shell == "PowerShell":
        return "'" + re.sub("(['‘’‚‛])", r"\1\1", word) + "'"
    # Backslashes are doubled before a quote, and % is escaped outside the quotes.
    parts = (re.sub(r'(\\*)("|$)', r"\1\1\2\2", part) for part in word.split("%"))
    return "^%".join(f'"{part}"' for part in parts)
