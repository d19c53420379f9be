"""Whole commands as a user starts them, beside the same work through the Python API."""

import subprocess
import sys
import time
from contextlib import ExitStack, closing
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from segsnn.hw.limits import DEFAULT_CORE
from segsnn.sw.bench.footage import dsec_source, write_dsec, write_frames, write_video
from segsnn.sw.bench.host import EVENTS
from segsnn.sw.bench.report import Row, Table
from segsnn.sw.bench.setup import Setup
from segsnn.sw.device import PixelFormat
from segsnn.sw.gating.options import Gating, Policy
from segsnn.sw.pipeline import Segmenter
from segsnn.sw.readers.recording import open_recordings

LENGTH = 10  # of the large input, times `count`
_SEGSNN = (sys.executable, "-c", "from segsnn.sw.cli import main; raise SystemExit(main())")


class Run(NamedTuple):
    input: str = "images"
    gate: Policy = "off"
    events: str | None = None
    pixels: PixelFormat = "rgb"
    device: str = "golden"  # `sim` is verified, and gets a tenth of the frames


RUNS = {
    "run on images": Run(),
    "run on video": Run("video.mp4"),
    "run on DSEC, default gate": Run("dsec", "adaptive", "own"),
    "run on DSEC, paper's gate": Run("dsec", "paper", "own"),
    "run with simulated events": Run(gate="adaptive", events="simulate"),
    "run with YCbCr": Run(pixels="ycbcr420"),
    "run with compact pixels": Run(pixels="compact"),
    "run on sim, verified": Run(device="sim"),
}
# These are timed as commands only.
COMMANDS = {
    "eval": "eval labelled --device golden --model {model}",
    "sweep": "sweep labelled --events simulate --device golden --model {model} --out {out}",
    "train, a step for each 10 frames": "train labelled --from {model} --steps {steps} --out {out}",
    "inspect": "inspect {model} --input images --frames : --device golden",
}
if find_spec("nir"):  # an extra
    COMMANDS["export-nir"] = "export-nir {model} --size {size} --out model.nir"
    COMMANDS["import-nir"] = "import-nir model.nir --images images --out {out}"


def _command(folder: Path, *arguments: object) -> float:
    began = time.perf_counter()
    words = [str(argument) for argument in arguments]
    done = subprocess.run([*_SEGSNN, *words], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"`segsnn {' '.join(words)}` failed: {done.stderr[-500:].strip()}")
    return time.perf_counter() - began


def startup(setup: Setup) -> list[Table]:
    write_frames(folder := setup.scratch / "startup", setup.samples, 1)
    run = ("run", "000000.png", "--out", "out", "--model", setup.model_file.resolve())
    rows: list[Row] = []
    for name, arguments in {
        "segsnn --help": ("--help",),
        "segsnn run IMAGE": run,
        "segsnn run IMAGE --device golden": (*run, "--device", "golden"),
    }.items():
        _command(folder, *arguments)
        seconds = [_command(folder, *arguments) for _ in range(-(-setup.count // 4))]
        rows.append({"command": name, "seconds": sum(seconds) / len(seconds)})
    return [Table("startup", "timed", "Whole processes, after one that fills the caches.", rows)]


def _write_inputs(setup: Setup, folder: Path, length: int) -> None:
    frames = [frame.pixels for frame in setup.drive]
    write_frames(folder / "images", frames, length)
    write_video(folder / "video.mp4", frames, length)
    write_dsec(folder / "dsec", dsec_source(setup), length, EVENTS)
    segmenter = Segmenter(model=setup.model)
    write_frames(folder / "labelled/masks", [segmenter.push(each).mask for each in frames], length)
    (folder / "labelled/images").symlink_to(folder / "images")
    (folder / "labelled/classes.txt").write_text("\n".join(setup.model.classes), "utf-8")


def _time_run(setup: Setup, folder: Path, out: Path, run: Run, length: int) -> Row:
    simulated = run.device == "sim"
    frames = -(-length // LENGTH) if simulated else length
    command = _command(
        *(folder, "run", run.input, "--out", out, "--model", setup.model_file.resolve()),
        *("--device", run.device, "--gate", run.gate, "--pixels", run.pixels),
        *(f"--frames=:{frames}", *["--verify"] * simulated),
        *["--events", "simulate"] * (run.events == "simulate"),
    )
    began = time.perf_counter()
    with ExitStack() as stack:
        device = [stack.enter_context(closing(setup.simulator(DEFAULT_CORE)))] if simulated else []
        segmenter = Segmenter(*device, model=setup.model_file, pixels=run.pixels, verify=simulated)
        (recording,) = open_recordings(folder / run.input, frames=slice(frames), events=run.events)
        for _ in segmenter.run(recording, Gating(policy=run.gate)):
            pass
    return {"frames": frames, "command_s": command, "API_s": time.perf_counter() - began}


def features(setup: Setup) -> list[Table]:
    setup.simulator(DEFAULT_CORE).close()  # so that no command has to compile it
    rows: dict[str, Row] = {name: {"feature": name} for name in (*RUNS, *COMMANDS)}
    for size, length in (("small", 2), ("large", LENGTH * setup.count)):
        with TemporaryDirectory(dir=setup.scratch) as scratch:
            _write_inputs(setup, folder := Path(scratch), length)
            for index, (name, row) in enumerate(rows.items()):
                out = folder / f"out{index}"
                if name in RUNS:
                    figures = _time_run(setup, folder, out, RUNS[name], length)
                else:
                    values = {"model": setup.model_file.resolve(), "steps": -(-length // 10)}
                    values |= {"out": out, "size": "{}x{}".format(*setup.size)}
                    words = (word.format(**values) for word in COMMANDS[name].split())
                    figures = {"frames": length, "command_s": _command(folder, *words)}
                row |= {f"{size}_{key}": value for key, value in figures.items()}
    caption = (
        "On the golden device unless it says otherwise. A command's seconds include starting "
        "Python and writing files. The API's are in a warm process, and end at the arrays."
    )
    return [Table("features", "timed", caption, list(rows.values()))]
