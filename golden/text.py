"""Text for a terminal."""


def printable(text: object) -> str:
    """`text` with line breaks, escape codes and other control characters spelled out."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in str(text))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
