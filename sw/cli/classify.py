"""What `segsnn run` and `segsnn eval` do with a model that classifies recordings of events."""

from __future__ import annotations

import argparse
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from segsnn.golden.errors import InputError
from segsnn.golden.text import printable
from segsnn.sw.cli import device_options
from segsnn.sw.cli.tables import table

if TYPE_CHECKING:
    from segsnn.golden.model import Model
    from segsnn.sw.classifying.classifier import Classification

_SHOWN = 20  # recordings whose classes `run` prints
_FOR_MASKS = (
    *("video", "panels", "confidence", "show", "live", "window", "steady", "size", "bit_depth"),
    *("events", "times", "frame_time_unit", "noise", "grey", "class_map", "sequences"),
    *("budget", "threshold", "refresh", "reuse", "regions", "overlap"),
)


def takes(model: Model, path: Path) -> bool:
    """Whether the model classifies. Refuses one that does not, if `path` is a classifier's data."""
    from segsnn.sw.classifying.recordings import holds_nmnist

    if not model.classifies and holds_nmnist(path):
        raise InputError(
            f"{path} holds N-MNIST recordings, and this model segments: give a --model that "
            "classifies, as `segsnn import-nir --samples` makes"
        )
    return model.classifies


def run(args: argparse.Namespace, model: Model) -> dict[str, Any]:
    from segsnn.sw.classifying.class_table import check_replaceable, write_classes
    from segsnn.sw.classifying.recordings import find_recordings
    from segsnn.sw.output.lock import locked_folder

    root = Path(args.input)
    files = _chosen(args, find_recordings(root))
    names = [file.relative_to(root).as_posix() if root.is_dir() else file.name for file in files]
    with locked_folder(args.out):
        check_replaceable(args.out)
        results, report = _classify(args, model, files)
        written = write_classes(args.out, model.classes, names, results)
    rows = [(name, each.name) for name, each in zip(names, results, strict=True)]
    lines = table(("recording", "class"), rows[:_SHOWN]) + ["..."] * (len(rows) > _SHOWN)
    print("\n  ".join([*_describe(root.name, report, lines), f"the classes are in {written}"]))
    return report | {
        "out": str(args.out),
        "results": [
            {"recording": name, "class": each.name, "scores": each.scores.tolist()}
            for name, each in zip(names, results, strict=True)
        ],
    }


def evaluate(args: argparse.Namespace, model: Model) -> dict[str, Any]:
    import numpy as np

    from segsnn.sw.classifying.recordings import SPLITS, class_ids, open_labelled

    labelled = open_labelled(args.dataset, (args.split,) if args.split else SPLITS)
    labels = class_ids(labelled, model.classes)
    files = _chosen(args, list(labels))
    results, report = _classify(args, model, files)
    confusion = np.zeros((len(model.classes),) * 2, int)
    np.add.at(confusion, ([labels[file] for file in files], [r.class_id for r in results]), 1)
    by_class = {
        name: 100 * int(row[index]) / int(row.sum()) if row.any() else None
        for index, (name, row) in enumerate(zip(model.classes, confusion, strict=True))
    }
    accuracy = 100 * int(confusion.trace()) / len(files)
    rows = [
        (name, "absent" if share is None else f"{share:.2f}")
        for name, share in [*by_class.items(), ("all", accuracy)]
    ]
    title = f"{args.dataset.name} {labelled.split or ''}".strip()
    lines = _describe(title, report, table(("class", "accuracy"), rows))
    if labelled.split == "train":
        lines.append("NOT HELD OUT: this is the training split")
    print("\n  ".join(lines))
    return report | {
        "split": labelled.split,
        "accuracy": accuracy,
        "class_accuracy": by_class,
        "confusion": confusion.tolist(),
    }


def _chosen(args: argparse.Namespace, files: list[Path]) -> list[Path]:
    """Also refuses the options that only masks have a use for."""
    given = [name for name in _FOR_MASKS if vars(args).get(name)]
    given += ["gate"] * (args.gate not in (None, "off")) + ["pixels"] * (args.pixels != "rgb")
    if given:
        flags = ", ".join(f"--{name.replace('_', '-')}" for name in given)
        raise InputError(f"this model classifies whole recordings, and has no use for {flags}")
    if not (chosen := files[args.frames]):
        raise InputError(f"--frames selects none of the {len(files)} recordings")
    return list(chosen)


def _classify(
    args: argparse.Namespace, model: Model, files: Sequence[Path]
) -> tuple[list[Classification], dict[str, Any]]:
    from tqdm import tqdm

    from segsnn.sw.classifying.classifier import Classifier
    from segsnn.sw.readers.options import Formats

    formats = Formats(
        sensor_size=args.sensor_size, time_unit=args.time_unit, encoding=args.encoding
    )
    with device_options.connected(args) as device:
        classifier = Classifier(device, model=model, verify=args.verify, formats=formats)
        start, interval = time.perf_counter(), 0.1 if sys.stderr.isatty() else 10
        results = list(
            tqdm(classifier.run(files), total=len(files), unit="recording", mininterval=interval)
        )
        seconds = time.perf_counter() - start
    report = {
        "device": args.device,
        **({"core": args.core} if args.device == "sim" else {}),
        "verified": args.verify,
        "classes": model.classes,
        "recordings": len(files),
        "synaptic_ops_per_recording": sum(sum(r.synaptic_ops.values()) for r in results)
        / len(files),
        "seconds": round(seconds, 3),
    }
    if clock_hz := classifier.clock_hz:
        cycles = sum(each.cycles or 0 for each in results) / len(files)
        report |= {
            "clock_hz": clock_hz,
            "cycles_per_recording": cycles,
            "core_recordings_per_second": clock_hz / cycles,
        }
    return results, report


def _describe(title: str, report: dict[str, Any], body: list[str]) -> list[str]:
    lines = [
        f"{printable(title)}: {report['recordings']} recordings on {report['device']} "
        f"in {report['seconds']:.1f} s",
        *body,
        f"{report['synaptic_ops_per_recording']:,.0f} synaptic operations a recording",
    ]
    if "clock_hz" in report:
        caveat = "simulated" if report["device"] == "sim" else "waits for the link included"
        lines.append(
            f"{report['cycles_per_recording']:,.0f} cycles a recording: "
            f"{report['core_recordings_per_second']:,.0f} recordings/s in the core at "
            f"{report['clock_hz'] / 1e6:g} MHz ({caveat})"
        )
    if report["verified"]:
        lines.append("every class, score and counter equals the golden model's")
    return lines
