"""Errors whose messages are for users, whether they call Python or the command line."""

import re
import reprlib
import secrets
from dataclasses import KW_ONLY, dataclass
from operator import index
from typing import Any

# Drawn anew by each process, so that no file's name or contents can pass for an option.
_MARK = f"\0{secrets.token_hex(8)}"
_MARKED_OPTION = re.compile(f"{_MARK}(?P<argument>.*?){_MARK}(?P<flag>.*?){_MARK}", re.DOTALL)


@dataclass(frozen=True)
class Option:
    """A setting, to be named in the f-string of an `InputError` or a `RunError`.

        raise InputError(f"{path} has no times: give {Option('times')}")

    Python shows the argument, and the command line its flag:

        Option("min_agreement")                 min_agreement     --min-agreement
        Option("regions", (1, 3))               regions=(1, 3)    --regions 1x3
        Option("widths", [4, 8])                widths=[4, 8]     --widths 4,8
        Option("verify", True)                  verify=True       --verify
        Option("policy", "off", flag="--gate")  policy='off'      --gate off

    Any other text that names one goes through `with_arguments` or `with_flags` to be shown.
    """

    name: str
    value: object = None
    _: KW_ONLY
    flag: str | None = None

    def __str__(self) -> str:
        argument, flag = self.name, self.flag or f"--{self.name.replace('_', '-')}"
        if self.value is not None:
            argument += f"={self.value!r}"
            flag += "" if self.value is True else f" {_as_typed(self.value)}"
        return f"{_MARK}{argument}{_MARK}{flag}{_MARK}"


def _as_typed(value: object) -> str:
    if isinstance(value, tuple | list):
        return ("x" if isinstance(value, tuple) else ",").join(map(str, value))
    return str(value)


def with_arguments(text: str) -> str:
    return _MARKED_OPTION.sub(r"\g<argument>", text)


def with_flags(text: str) -> str:
    return _MARKED_OPTION.sub(r"\g<flag>", text)


class _UsersError(Exception):
    def __init__(self, message: str) -> None:
        super().__init__(with_arguments(message))
        self._with_flags = with_flags(message)


class InputError(_UsersError, ValueError):
    """A file, option or model that cannot be used. The message names it and the cause."""


class RunError(_UsersError, RuntimeError):
    """Work that failed on valid input, where an `Option` may be the remedy."""


def wrong_argument(name: str, wanted: str, value: object) -> InputError:
    """For a caller in Python, whose value may be of any type and size."""
    plain = isinstance(value, str | int | float | range | slice | tuple | None)
    shown = reprlib.repr(value) if plain else f"of type {type(value).__name__}"
    return InputError(f"{Option(name)} must be {wanted}, not {shown}")


def as_size(name: str, value: Any) -> tuple[int, int]:
    try:
        width, height = map(index, value)
    except (TypeError, ValueError):
        raise wrong_argument(name, "a width and a height in whole pixels", value) from None
    return width, height


def command_line_message(error: BaseException) -> str:
    """The message with flags for arguments, also within an error that it caught and quotes."""
    message = error._with_flags if isinstance(error, _UsersError) else str(error)
    if caught := error.__cause__ or error.__context__:
        return message.replace(str(caught), command_line_message(caught))
    return message
