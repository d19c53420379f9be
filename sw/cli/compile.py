"""`segsnn compile`: the words that load a model and set up a frame size, for firmware."""

import argparse
import os
from importlib import metadata
from pathlib import Path
from typing import Any

from segsnn.golden.atomic import atomic_write
from segsnn.golden.errors import InputError
from segsnn.golden.text import printable
from segsnn.hw.limits import MAX_HEIGHT, MAX_WIDTH
from segsnn.sw import models
from segsnn.sw.cli import Subparsers, core_options, values
from segsnn.sw.device import PIXEL_FORMATS, PixelFormat
from segsnn.sw.output.checksum import is_unedited, with_checksum


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "compile", help="write the words that load a model, for firmware of your own"
    )
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="FILE", help="binary, or C if it ends in .h")
    add(
        "--model",
        default=models.DEFAULT_MODEL,
        metavar="NAME|FILE",
        help="a shipped model or a file; default: %(default)s",
    )
    add(
        "--size",
        type=values.pair,
        metavar="WxH",
        help=f"of the frames; default: {MAX_WIDTH}x{MAX_HEIGHT}",
    )
    add("--pixels", choices=PIXEL_FORMATS, help="their form; default: rgb")
    add("--scores", action="store_true", help="make each reply hold the class scores too")
    core_options.add_core_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> dict[str, Any]:
    from segsnn.golden.inputs import SpikeInput
    from segsnn.sw.device.fitting import compile_for
    from segsnn.sw.event_input import check_pixel_form
    from segsnn.sw.firmware.c_header import c_header
    from segsnn.sw.firmware.words import compiled_words, holds_compiled_words

    path, in_c = args.out, args.out.suffix.lower() == ".h"
    if os.path.lexists(path) and not (is_unedited if in_c else holds_compiled_words)(path):
        raise InputError(f"--out: {path} is not a compiled model, or was edited: name a new file")
    limits, model = core_options.chosen_limits(args), models.open_model(args.model)
    size = args.size or (MAX_WIDTH, MAX_HEIGHT)
    pixels: PixelFormat = args.pixels or "rgb"
    if not isinstance(model.input, SpikeInput):
        check_pixel_form(model, pixels)
        reads: dict[str, Any] = {"size": size, "pixels": pixels}
        reading = " --size {}x{} --pixels {}".format(*size, pixels)
    elif args.size or args.pixels:
        raise InputError(f"--size and --pixels are for frames, and {args.model} classifies spikes")
    else:
        reads, reading = {"spikes": (model.time_steps, *model.input.shape)}, ""
    contents = words = compiled_words(model, compile_for(model, limits), size, pixels, args.scores)
    setting = core_options.as_typed(args.core, limits) + reading + " --scores" * args.scores
    if in_c:
        origin = f"// segsnn {metadata.version('segsnn')}: compile {setting}\n"
        contents = with_checksum((origin + c_header(path.stem, words, model)).encode())
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as partial:
        partial.write_bytes(contents)
    print(printable(f"{path}: {len(words) // 4:,} words of {args.model}, for {setting}"))
    if model.input.kind in ("events", "both"):
        print(f"  in place of red, green and blue it reads {type(model.input).__doc__}")
    return {
        "out": str(path),
        "words": len(words) // 4,
        "model_input": model.input.kind,
        **reads,
        "scores": args.scores,
        "scale": None if model.classifies else model.scale,
        "logits_per_score": model.logits_per_score,
        "core": args.core,
        **core_options.depths(limits),
        "classes": model.classes,
        "colours": model.colours,
        "layers": [layer.name for layer in model.layers],
    }
