import pickle

import pytest

from segsnn.golden.errors import InputError, Option, RunError, command_line_message


@pytest.mark.parametrize("kind", [InputError, RunError])
@pytest.mark.parametrize(
    ("option", "argument", "flag"),
    [
        (Option("min_agreement"), "min_agreement", "--min-agreement"),
        (Option("regions", (1, 3)), "regions=(1, 3)", "--regions 1x3"),
        (Option("widths", [4, 8]), "widths=[4, 8]", "--widths 4,8"),
        (Option("verify", True), "verify=True", "--verify"),
        (Option("overlap", 0), "overlap=0", "--overlap 0"),
        (Option("policy", "off", flag="--gate"), "policy='off'", "--gate off"),
    ],
)
def test_python_sees_the_argument_and_the_command_line_the_flag(kind, option, argument, flag):
    error = pickle.loads(pickle.dumps(kind(f"give {option}, or {option}")))
    assert error.args == (f"give {argument}, or {argument}",)
    assert command_line_message(error) == f"give {flag}, or {flag}"


@pytest.mark.parametrize("text", ["size", "--size", "{size}", "`size`", "\0size\0--size\0", r"\1"])
def test_a_users_text_is_never_taken_for_an_option(text):
    error = InputError(f"{text} {Option('size')} {text}")
    assert str(error) == f"{text} size {text}"
    assert command_line_message(error) == f"{text} --size {text}"


def test_a_quoted_error_keeps_its_flags():
    with pytest.raises(InputError, match=r"^size\.mp4: give size$") as raised:
        try:
            raise InputError(f"give {Option('size')}")
        except InputError as error:
            raise InputError(f"size.mp4: {error}") from None
    assert command_line_message(raised.value) == "size.mp4: give --size"
