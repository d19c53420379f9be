"""The options that choose a device and a model, and the segmenter that they stand for."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from segsnn.golden.errors import InputError
from segsnn.hw.limits import CORES, DEFAULT_CORE
from segsnn.sw import models
from segsnn.sw.device import PIXEL_FORMATS

if TYPE_CHECKING:
    from segsnn.golden.model import Model
    from segsnn.sw.device.interface import Device
    from segsnn.sw.device.pipe import Pipe
    from segsnn.sw.pipeline import Segmenter


def add_device_options(
    parser: argparse.ArgumentParser, default_model: str = models.DEFAULT_MODEL
) -> None:
    parser.add_argument(
        "--device",
        type=_device,
        default="sim",
        help="sim (the gateware under Verilator; the default), golden (PyTorch), "
        "udp://HOST:PORT or serial://PATH",
    )
    parser.add_argument(
        "--model",
        default=default_model,
        metavar="NAME|FILE",
        help=f"{', '.join(models.SHIPPED)} or a model file; default: {default_model}",
    )
    parser.add_argument(
        "--core",
        choices=CORES,
        default=DEFAULT_CORE,
        help=f"the size of the core in `sim`; default: {DEFAULT_CORE}. A board reports its own",
    )
    parser.add_argument(
        "--pixels",
        choices=PIXEL_FORMATS,
        default="rgb",
        help="bits a pixel on the link: rgb 24, ycbcr420 12, compact 5; default: rgb",
    )
    parser.add_argument(
        "--waveform",
        type=Path,
        metavar="FILE",
        help="record the signals of `sim` in this .fst file",
    )


def open_model(args: argparse.Namespace) -> Model:
    return models.open_model(args.model)


@contextmanager
def open_segmenter(args: argparse.Namespace) -> Iterator[Segmenter]:
    from segsnn.sw.device.fitting import compile_for
    from segsnn.sw.pipeline import Segmenter

    model = open_model(args)
    if args.device == "sim":  # refused now, and not after a simulator has been compiled
        compile_for(model, CORES[args.core])
    with connected(args) as device:
        yield Segmenter(device, model=model, verify=args.verify, pixels=args.pixels)


@contextmanager
def connected(args: argparse.Namespace) -> Iterator[Pipe | Callable[[Model], Device]]:
    """`--device`, as a `Segmenter` or a `Classifier` takes it."""
    from segsnn.sw.device.reference import GoldenDevice

    check_waveform(args)
    if args.device == "golden":
        yield GoldenDevice
    else:
        with closing(connect_pipe(args)) as pipe:
            yield pipe


def check_waveform(args: argparse.Namespace) -> None:
    if args.waveform and args.device != "sim":
        raise InputError(f"--waveform needs --device sim: {args.device} has no signals to record")


def connect_pipe(args: argparse.Namespace) -> Pipe:
    if args.device == "sim":
        from segsnn.sim.pipe import SimulatedPipe

        return SimulatedPipe(CORES[args.core], waveform=args.waveform)
    from segsnn.sw.link import connect

    return connect(args.device)


def _device(text: str) -> str:
    if not re.fullmatch(r"sim|golden|(udp|serial)://.+", text):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not sim, golden, udp://HOST:PORT or serial://PATH"
        )
    return text


def describe_speed(device: str, clock_hz: int, cycles: float) -> str:
    """`cycles` is the mean of a frame's. Only `sim` has a link that never makes the core wait."""
    caveat = "simulated" if device == "sim" else "waits for the link included"
    return (
        f"{cycles:,.0f} cycles a frame with this gate: "
        f"{clock_hz / cycles:.0f} frames/s in the core at {clock_hz / 1e6:g} MHz ({caveat})"
    )
