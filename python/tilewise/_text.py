"""Users' names and values, made safe to show."""

import unicodedata

#: Controls, surrogates and line breaks, and the marks that turn the direction of writing.
_HIDDEN_KINDS = ("Cc", "Cs", "Zl", "Zp")
_TURNING = frozenset(map(chr, [*range(0x202A, 0x202F), *range(0x2066, 0x206A)]))


def printable(text: str) -> str:
    """With control characters as their escapes, so that it is one line and moves no cursor."""
    if text.isprintable():
        return text
    return "".join(
        ascii(it)[1:-1] if unicodedata.category(it) in _HIDDEN_KINDS or it in _TURNING else it
        for it in text
    )


def for_matplotlib(text: str) -> str:
    """Matplotlib would read what lies between two dollar signs as a formula."""
    return printable(text).replace("$", r"\$")


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
