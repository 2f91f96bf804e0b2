"""What the compared models are called."""

from fitline.messages import Message, say


def model_title(name: str) -> Message:
    return Message(f"remedies.model_{name}")


def short_title(name: str) -> str:
    return say("remedies.short_pcr" if name == "pcr" else f"remedies.model_{name}")
