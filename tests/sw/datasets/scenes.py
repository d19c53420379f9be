"""Generated labelled data: sky over road, with a red car."""

import json
import os
import socket
import subprocess
import sys

import numpy as np
import torch
from PIL import Image

from segsnn.sw.cli import main
from tests.sw.helpers import OFFSET, write_sequence

COLOURS = np.array([[120, 170, 240], [70, 70, 70], [220, 30, 30]])
PROGRAM = "import sys; from segsnn.sw.cli import main; sys.exit(main())"
TINY = ("--widths", "8,8,8,8,8", "--batch", "2")


def scene(seed, width=64, height=48):
    rng = np.random.default_rng(seed)
    mask = np.zeros((height, width), np.uint8)
    mask[rng.integers(height // 4, 3 * height // 4) :] = 1
    left, top = rng.integers(width // 2), rng.integers(height // 2)
    mask[top : top + height // 2, left : left + width // 3] = 2
    return (COLOURS[mask] + rng.integers(-9, 10, (height, width, 3))).astype(np.uint8), mask


def write_pairs(images, masks, count, first=0, **size):
    for folder in (images, masks):
        folder.mkdir(parents=True, exist_ok=True)
    for index in range(count):
        for folder, array in zip((images, masks), scene(first + index, **size), strict=True):
            Image.fromarray(array).save(folder / f"{index:06d}.png", compress_level=1)


def write_folder(root, classes="sky\nroad\ncar\n", **size):
    write_pairs(root / "train/images", root / "train/masks", 8, **size)
    write_pairs(root / "val/images", root / "val/masks", 3, first=100, **size)
    (root / "classes.txt").write_text(classes)
    return root


def write_dsec(root, name, count=8):
    """In the official layout, with frames of 160x120 that have to be warped."""
    home = write_sequence(root, name)
    (home / "11classes").mkdir()
    for index in range(count):
        Image.fromarray(scene(index, 160, 120)[0]).save(
            home / f"images/left/rectified/{index:06d}.png"
        )
        Image.fromarray(scene(index, 640, 440)[1]).save(home / f"11classes/{index:06d}.png")
    times = "".join(f"{OFFSET + 280 + 14_000 * index}\n" for index in range(count))
    (home / "images/timestamps.txt").write_text(times)
    return home


def write_backbone(path):
    """A tiny DINOv2 with random weights, which still tells colours apart."""
    from transformers import Dinov2Config, Dinov2Model

    torch.manual_seed(0)
    shape = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "patch_size": 4}
    Dinov2Model(Dinov2Config(**shape)).save_pretrained(path)


def in_two_processes(*words):
    """The command line under torchrun, on loopback."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--no-python"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={port}", sys.executable, "-c", PROGRAM]
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    environment = os.environ | {"GLOO_SOCKET_IFNAME": loopback}
    subprocess.run([*torchrun, *words], env=environment, timeout=300, check=True)


class Command:
    """The command line, in this process."""

    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, *words):
        status, output = self._run(*words, "--json")
        assert status == 0, output.err
        return json.loads(output.out)

    def refused(self, *words):
        status, output = self._run(*words)
        assert status == 2
        return output.err

    def _run(self, *words):
        try:
            status = main(list(map(str, words)))
        except SystemExit as stop:
            status = stop.code
        return status, self._capsys.readouterr()
