"""The library's messages name Python's arguments. Only the command line knows of flags."""

import ast
import builtins
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SOURCES = [
    path
    for package in ("boards", "golden", "hw", "sim", "sw")
    for path in sorted((ROOT / package).rglob("*.py"))
]
FLAG = re.compile(r"(?<![\w,-])--([a-z]|$)")


def flags_in_messages(source):
    """Lines where an error, a warning or a text built for one spells out a flag."""
    tree = ast.parse(source)
    nodes = list(ast.walk(tree))
    exempt = {node.value for node in nodes if isinstance(node, ast.Expr)}  # docstrings
    exempt |= {node.value for node in nodes if isinstance(node, ast.keyword) and node.arg == "flag"}
    raised = {part for node in nodes if isinstance(node, ast.Raise) for part in ast.walk(node)}
    return [
        node.lineno
        for node in nodes
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in exempt
        # A flag that stands alone outside an error is an argument of another program.
        if FLAG.search(node.value) and (node in raised or re.search(r"[ :]", node.value))
    ]


def options_in_other_errors(source):
    """Lines where an `Option` is given to an error that would show its marks."""
    return [
        node.lineno
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Raise) and isinstance(node.exc, ast.Call)
        if hasattr(builtins, ast.unparse(node.exc.func)) and "Option(" in ast.unparse(node.exc)
    ]


def findings(check, paths):
    return [f"{p.relative_to(ROOT)}:{line}" for p in paths for line in check(p.read_text("utf-8"))]


def test_no_library_message_names_a_flag():
    commands = (ROOT / "sw/cli", ROOT / "sw/bench")  # `bench` runs commands, and reports on them
    library = [path for path in SOURCES if path.parent not in commands]
    assert findings(flags_in_messages, library) == []


def test_options_go_only_into_errors_that_can_show_them():
    assert findings(options_in_other_errors, SOURCES) == []


@pytest.mark.parametrize(
    ("check", "source"),
    [
        (flags_in_messages, 'raise InputError(f"--{name} is wrong")'),
        (flags_in_messages, 'remedy = "a smaller --size"'),
        (options_in_other_errors, "raise RuntimeError(f\"lower {Option('seed')}\")"),
    ],
)
def test_the_checks_find_what_they_look_for(check, source):
    assert check(source) == [1]
