"""A finding: something that the user should know about a fit."""

from dataclasses import dataclass

from fitline.messages import Message


@dataclass(frozen=True, repr=False)
class Finding:
    """Something to know about a fit. Its `kind` is the same in every language."""

    kind: str
    message: Message  # what was found, the evidence, and the next thing to type
    lang: str | None = None

    @property
    def text(self) -> str:
        """What was found, the evidence, and what to do."""
        return self.message.text(self.lang)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"Finding({self.kind!r}, {self.text!r})"
