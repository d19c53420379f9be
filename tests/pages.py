"""The manual's pages, for the tests that run their examples."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"


def section(page, heading=None):
    """The text from that heading to the next one. With no heading, the page's opening."""
    _, *parts = re.split(r"(?m)^#{2,} (.*)\n", "\n## \n" + (DOCS / page).read_text("utf-8"))
    return dict(zip(parts[::2], parts[1::2], strict=True))[heading or ""]


def example(text, language="python"):
    """The text's one block of code in that language."""
    (code,) = re.findall(rf"(?ms)^```{language}\n(.*?)^```", text)
    return code


def commands(text):
    """The words after `segsnn` of each command in the text's blocks of code."""
    blocks = re.findall(r"(?ms)^```sh\n(.*?)^```|^    (?:\$ )?([^\n]*)", text.replace("\\\n", ""))
    code = "\n".join(fenced or indented for fenced, indented in blocks)
    lines = re.findall(r"(?m)(?:^| )segsnn (.*)", code)
    return [shlex.split(line, comments=True) for line in lines]
