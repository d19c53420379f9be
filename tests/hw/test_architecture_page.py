"""The numbers in docs/architecture.md are the compiler's, and those of a plain convolution."""

import re
from dataclasses import asdict

import numpy as np

from segsnn.hw.limits import CORES
from segsnn.sw.compiler import Program
from segsnn.sw.compiler.rings import plan_rings
from tests.networks import STEM, conv, random_model
from tests.pages import DOCS

PAGE = (DOCS / "architecture.md").read_text("utf-8")


def test_the_example_s_lines_and_words():
    shape = [STEM, conv("q", "stem", 32, stride=2), conv("a", "q", 32, stride=2)]
    shape += [conv("b", "a", 32), conv("scores", "b", 11, 1)]
    model = random_model(shape, np.random.default_rng(0))
    rings = plan_rings(model, CORES["full"], 640, 440)
    for name, row in (("a", 19), ("a", 20), ("a", 21), ("b", 20)):
        ring = rings[name]
        assert f"{name}'s ring, {ring.rows} rows" in PAGE
        assert f"line {ring.base + row % ring.rows * ring.pitch} | row {row} |" in PAGE
    assert f"at word {Program(model, CORES['full']).tasks[3].words.start}," in PAGE


def test_the_example_s_sums():
    weights = {
        (row, channel): np.array(taps.split("|"), int)
        for row, channel, taps in re.findall(r"^\| row (\d+), channel (\d+) \|(.*)\|$", PAGE, re.M)
    }
    sums = np.zeros((3, 3), int)
    for row, columns in re.findall(r"^\| row (\d+) \|(.*)\|$", PAGE, re.M):
        for column, channels in enumerate(columns.split("|")):
            sums[column] += sum(weights[row, channel] for channel in re.findall(r"\d+", channels))
    shown = re.findall(r"^\| column \d+ \|(.*)\|$", PAGE.replace("*", ""), re.M)
    assert sums.tolist() == [[int(value) for value in line.split("|")] for line in shown]
    assert f"With a bias of -4 the current is {sums.trace() - 4}." in PAGE


def test_the_table_of_sizes():
    rows = re.findall(r"^\| `(\w+)` \| [^|]+ \| (\d+) \| (\d+) \| (\d+) \|$", PAGE, re.M)
    for column, limits in enumerate(CORES.values(), 1):
        assert [(row[0], int(row[column])) for row in rows] == list(asdict(limits).items())
