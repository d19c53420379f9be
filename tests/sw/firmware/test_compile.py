"""`segsnn compile`. tests/hw/test_firmware.py runs its files on the gateware."""

import re
import subprocess
import zlib
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from segsnn.golden.inputs import SpikeInput
from segsnn.golden.integer import IntegerNetwork
from segsnn.golden.model_file import save_model
from segsnn.sim.pipe import SimulatedPipe
from segsnn.sw.models import open_model
from tests.networks import random_classifier, spiking
from tests.notebook_pages import with_odd_names
from tests.pages import commands, section
from tests.sw.firmware.c import CC, needs_a_c_compiler
from tests.sw.helpers import noise, small_model

PRINTS_THE_HEADER = r"""
#include <stdio.h>
#include "2 a-b.h"
#include "2 a-b.h"
int main(void) {
    fwrite(segsnn_2_a_b, 1, sizeof segsnn_2_a_b, stdout);
    for (int i = 0; i < 3; i++)
        printf("%s|%06x|", segsnn_2_a_b_classes[i], (unsigned)segsnn_2_a_b_colours[i]);
    printf("%s", segsnn_2_a_b_layers[1]);
}
"""


def test_the_description_is_as_the_docs_lay_it_out(segsnn, model_file, tmp_path):
    path = tmp_path / "new/model.bin"
    options = ["--size=33x17", "--pixels=compact", "--core=small", "--ring-lines=300"]
    report = segsnn("compile", "--model", model_file, "--out", path, *options)
    data = path.read_bytes()
    words = np.frombuffer(data, "<u4").tolist()
    assert words[:4] == [0x2F000000 + 25, 0x314E4E53, zlib.crc32(data[12:]), len(words)]
    assert words[4:14] == [4, 1, 1, 16, 8, 18, 32, 512, 300, 1024]
    assert words[14:20] == [33, 17, 2, 0x50000000 + 3 * 9 * 5, 3, 3]
    assert words[20:26] == [0, 8, 1, 8, 2, 3]
    assert report["words"] == len(words) and report["ring_lines"] == 300
    assert report["classes"] == ["road", "car", "sky"]
    assert report["layers"] == ["stem", "middle", "scores"]


def test_the_pages_commands_and_the_defaults(segsnn, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for command in commands(section("integration.md")):
        segsnn(*command)
    assert "module segsnn_axis" in Path("rtl/segsnn_axis.v").read_text()
    assert "uint32_t segsnn_model[]" in Path("model.h").read_text()
    segsnn("compile", "--out", "drive.bin")
    assert np.fromfile("drive.bin", "<u4")[14:18].tolist() == [640, 440, 0, 0x50000000 + 211_200]


@needs_a_c_compiler
def test_the_header_holds_the_binary_and_any_names(segsnn, tmp_path):
    classes = ('a"}; \\', "??/ */ %s\n7", "Fußgänger 歩行者")
    model = replace(with_odd_names(small_model()), classes=classes)
    save_model(model, tmp_path / "odd.safetensors")
    for name in ("2 a-b.h", "model.bin"):
        segsnn("compile", "--model", tmp_path / "odd.safetensors", "--out", tmp_path / name)
    (tmp_path / "main.c").write_text(PRINTS_THE_HEADER)
    subprocess.run([*CC, "main.c", "-o", "main"], cwd=tmp_path, check=True)
    names = "{}|ff0000|{}|00ff00|{}|0000ff|{}".format(*classes, model.layers[1].name)
    binary = (tmp_path / "model.bin").read_bytes()
    assert subprocess.check_output([tmp_path / "main"]) == binary + names.encode()


@pytest.mark.parametrize("name", ["model.bin", "model.h"])
def test_replaces_only_its_own_unedited_file(segsnn, model_file, tmp_path, name):
    path = tmp_path / name
    command = ["compile", "--model", model_file, "--out", path]
    segsnn(*command, "--size=16x16")
    first = path.read_bytes()
    segsnn(*command, "--size=32x16")
    assert path.read_bytes() != first
    for users in (first + b"mine", model_file.read_bytes(), b""):
        path.write_bytes(users)
        assert f"{path} is not a compiled model, or was edited" in segsnn.refused(*command)
        assert path.read_bytes() == users
    assert "name a new file" in segsnn.refused(*command[:-1], tmp_path)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--size=99999x99999", "--size 99999x99999: .*16x16 to 640x440"),
        ("--size=15x16", "--size 15x16: .*16x16 to 640x440"),
        ("--score-words=32", "--size 640x440: .*score memory is full.* up to 80 pixels wide"),
        ("--ring-lines=2", "--model: .* does not fit this core: .*spike memory is full"),
        ("--weight-words=5", "--weight-words must be"),
    ],
)
def test_what_would_not_run_is_refused(segsnn, model_file, tmp_path, option, message):
    command = ["compile", "--model", model_file, "--out", tmp_path / "new/model.bin", option]
    assert re.search(message, segsnn.refused(*command))
    assert not (tmp_path / "new").exists()


def test_the_report_has_what_turns_scores_into_probabilities(segsnn, tmp_path):
    report = segsnn("compile", "--model", "small", "--scores", "--out", tmp_path / "model.bin")
    assert report["logits_per_score"] == open_model("small").logits_per_score > 0


def replies_to(segsnn, model, tmp_path, bodies, *options):
    """The report and words of `compile`, and each body's reply with all sent at once."""
    save_model(model, tmp_path / "model.safetensors")
    path = tmp_path / "model.bin"
    report = segsnn("compile", "--model", tmp_path / "model.safetensors", "--out", path, *options)
    words = np.fromfile(path, "<u4")
    assert {body.nbytes for body in bodies} == {4 * (words[17] & 0xFFFFFF)}
    frames = b"".join(words[17].tobytes() + body.tobytes() for body in bodies)
    with closing(SimulatedPipe()) as pipe:
        replies = pipe.exchange(words.tobytes() + frames, len(bodies))
    return report, words.tolist(), [np.frombuffer(each, "<u4").astype(int) for each in replies]


def scores_in(words):
    scores = words[words >> 31 == 0]
    return scores - (scores >> 12 << 13)


def test_scores_and_overlap_are_as_the_docs_say(segsnn, tmp_path):
    model, frames = small_model(), [noise(seed, 36, 32) for seed in range(3)]
    options = "--size=36x32", "--scores"
    report, words, replies = replies_to(segsnn, model, tmp_path, frames, *options)
    assert words[4] == 0x10004
    counters, cells = 2 * words[19] + 3, [-(-side // report["scale"]) for side in (32, 36)]
    for pixels, reply in zip(frames, replies, strict=True):
        golden, mixed = IntegerNetwork(model)(pixels), reply[:-counters]
        runs = mixed[mixed >> 31 == 1]
        assert mixed[-1] >> 31
        assert np.array_equal((runs & 31).repeat(runs >> 5 & 0x7FFFF), golden.mask.ravel())
        assert np.array_equal(
            scores_in(mixed).reshape(*cells, -1), golden.scores.transpose(1, 2, 0)
        )
    assert replies[2][-counters] < replies[0][-counters]


def test_a_classifier_is_as_the_docs_say(segsnn, tmp_path):
    rng = np.random.default_rng(0)
    reads = SpikeInput(width=2, height=2, levels=17)
    shape = [spiking("hidden", "", 9), spiking("answer", "hidden", 4, stride=2)]
    model = random_classifier(shape, rng, reads, 5)
    spikes = (rng.random((model.time_steps, *model.input.shape)) < 0.2).astype(np.uint8)
    steps, channels, rows, columns = spikes.shape
    body = np.zeros((rows, steps, columns + 1, -(-channels // 32)), "<u4")
    for step, channel, row, column in np.argwhere(spikes).tolist():
        body[row, step, column, channel // 32] |= 1 << channel % 32
    report, words, (reply,) = replies_to(segsnn, model, tmp_path, [body], "--scores")
    assert report["spikes"] == list(spikes.shape)
    assert words[14:17] == [1, 1, 3] and words[20] == len(model.layers)
    golden = IntegerNetwork(model)(spikes)
    *scores, run = reply[: len(model.classes) + 1]
    assert scores_in(np.array(scores)).tolist() == golden.scores.ravel().tolist()
    assert run == 1 << 31 | 1 << 5 | int(golden.mask.item())
    command = ["compile", "--model", tmp_path / "model.safetensors", "--out", tmp_path / "new.bin"]
    assert "classifies spikes" in segsnn.refused(*command, "--size=32x32")
