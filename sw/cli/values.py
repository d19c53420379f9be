"""The types of options' values."""

import argparse
import re
from collections.abc import Callable
from fractions import Fraction


def pair(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+)[xX](\d+)", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not two numbers joined by x")
    return int(match[1]), int(match[2])


def numbers(text: str) -> tuple[float, ...]:
    """Decimals or fractions, joined by commas."""
    try:
        return tuple(float(Fraction(part)) for part in text.split(","))
    except (ValueError, ArithmeticError):
        raise argparse.ArgumentTypeError(f"{text!r} is not numbers joined by commas") from None


def frame_slice(text: str) -> slice:
    if not re.fullmatch(r"(-?\d+)?:(-?\d+)?(:[1-9]\d*)?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a forward slice such as 0:100 or ::2")
    return slice(*(int(part) if part else None for part in text.split(":")))


def whole_number(least: int, most: int = 2**31) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and least <= int(text) <= most):
            raise argparse.ArgumentTypeError(
                f"{text!r} is not a whole number from {least} to {most}"
            )
        return int(text)

    return parse
