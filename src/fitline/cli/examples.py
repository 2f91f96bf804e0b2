"""The examples that end a command's help."""

from fitline.messages import say


def examples(key: str) -> str:
    lines = (f"  {line}" for line in say(key).strip().splitlines())
    # The backspace keeps Click from joining the lines.
    return "\n".join(["\b", say("help.examples"), *lines])
