"""Amaranth to Verilog that every simulator runs as Amaranth means it."""

import re
from typing import Any

from amaranth import Elaboratable
from amaranth.back import verilog


def convert(design: Elaboratable, **options: Any) -> str:
    """As `amaranth.back.verilog.convert`, with nothing of the machine that it ran on."""
    text = verilog.convert(design, emit_src=False, strip_internal_attrs=True, **options)
    return with_initial_constants(text)


def with_initial_constants(text: str) -> str:
    """Yosys ties some bits to a constant in an `always @*`, which has no event to run it."""
    return re.sub(r"  always @\*\n +(.* = \d+'[bdh]\w+;\n)", r"\g<0>  initial \1", text)
