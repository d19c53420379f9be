"""The export, driven with the file of `segsnn compile` and the rules of the docs alone."""

import json
import subprocess

import numpy as np

from segsnn.golden.integer import IntegerNetwork
from segsnn.golden.model_file import save_model
from segsnn.sim.bench import run_cocotb
from segsnn.sw.cli import main
from tests.hw.axi_bench import SHAPE
from tests.hw.test_axi import DEPTHS, export
from tests.networks import assert_fires, random_model
from tests.pages import example, section
from tests.sw.firmware.c import CC, needs_a_c_compiler

PORTS_IN_C = """
static void (*sends)(const uint32_t *, uint32_t);
static uint32_t (*receives)(void);
void attach(void (*s)(const uint32_t *, uint32_t), uint32_t (*r)(void)) { sends = s; receives = r; }
void axis_send(const uint32_t *words, uint32_t count) { sends(words, count); }
uint32_t axis_receive(void) { return receives(); }
"""


# Each form is random bytes, padding included, and the pixels that the docs say that they mean.
def rgb(rng, width, height):
    padded = rng.integers(0, 256, (height, -(-width // 4) * 4, 3), np.uint8)
    return padded, padded


def ycbcr420(rng, width, height):
    groups = rng.integers(0, 256, (-(-height // 2), -(-width // 4), 3, 4), np.uint8)
    luma = groups[:, :, 1:].transpose(0, 2, 1, 3).reshape(2 * len(groups), -1)
    return groups, coloured(luma, groups[:, :, 0], 2)


def compact(rng, width, height):
    groups = rng.integers(0, 2**32, (-(-height // 2), -(-width // 16), 5), np.uint32)
    luma = np.zeros((2 * len(groups), 16 * groups.shape[1]), int)
    for y, x in np.ndindex(luma.shape):
        block = int(groups[y // 2, x // 16, 1 + x % 16 // 4])
        level = block >> 3 * (2 * (x % 4) + y % 2) & 7
        step = (1, 2, 3, 5, 8, 13, 21, 34)[block >> 24 & 7]
        luma[y, x] = min(8 * (block >> 27) + level * step, 255)
    return groups, coloured(luma, groups[:, :, 0].copy().view(np.uint8), 8)


def coloured(luma, chroma, columns):
    pairs = chroma.reshape(len(chroma), -1, 2).repeat(2, 0).repeat(columns, 1).astype(int) - 128
    cb, cr = pairs[..., 0], pairs[..., 1]
    offsets = (np.stack([359 * cr, -88 * cb - 183 * cr, 454 * cb], -1) + 128) // 256
    return (luma[..., None] + offsets).clip(0, 255).astype(np.uint8)


@needs_a_c_compiler
def test_the_docs_firmware_gets_the_golden_masks_and_counters(tmp_path):
    firmware = example(section("integration.md", "Firmware"), "c")
    (tmp_path / "firmware.c").write_text(firmware + PORTS_IN_C)
    library = ["-shared", "-fPIC", "firmware.c", "-o", "firmware.so"]
    subprocess.run([*CC, *library], cwd=tmp_path, check=True)

    rng, model_file = np.random.default_rng(0), tmp_path / "model.safetensors"
    save_model(random_model(SHAPE, rng), model_file)
    verilog = export(tmp_path, "--core=small", *DEPTHS, f"--model={model_file}").read_text()
    core = verilog.splitlines()[1].split("export-verilog")[1].split()

    def compile_as(name, *options):
        out = tmp_path / f"{name}.bin"
        assert main(["compile", f"--model={model_file}", f"--out={out}", *core, *options]) == 0

    compile_as("another_core", "--size=16x16", "--score-words=128")
    expected = {}
    # One device takes them in turn, with no reset between.
    for form, width, height, steps in (
        (rgb, 21, 17, 1),
        (ycbcr420, 18, 19, 2),
        (compact, 19, 17, 1),
    ):
        name, model = form.__name__, random_model(SHAPE, rng, steps)
        save_model(model, model_file)
        compile_as(name, f"--size={width}x{height}", f"--pixels={name}")
        sent, seen = zip(*(form(rng, width, height) for _ in range(2)), strict=True)
        np.save(tmp_path / f"{name}.npy", sent)
        expected[name] = [IntegerNetwork(model)(pixels[:height, :width]) for pixels in seen]
        assert_fires(model, expected[name])

    bench, folder = "tests.hw.firmware_bench", {"FOLDER": str(tmp_path)}
    run_cocotb(verilog, bench, top="segsnn_axis", env=folder, optimisation="-O0")

    results = json.loads((tmp_path / "results.json").read_text())
    assert results["another_core"] is None
    for name, frames in expected.items():
        for result, golden in zip(results[name], frames, strict=True):
            assert result["mask"] == golden.mask.tolist()
            counters = [[golden.synaptic_ops[layer], golden.spikes[layer]] for layer, *_ in SHAPE]
            assert result["layers"][: len(SHAPE)] == counters
            assert golden.mask.size // 8 < result["cycles"] < 10_000
            assert result["reply"][-2:] == [0, 0]
