"""From a labelled data set to a model file."""

import json
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, astuple, replace
from pathlib import Path
from typing import NamedTuple

import torch
from torch.utils.data import DataLoader
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from segsnn.golden.architecture import NETWORKS, Widths, shapes_of
from segsnn.golden.errors import InputError, Option
from segsnn.golden.integer import IntegerNetwork
from segsnn.golden.model import Model
from segsnn.golden.trainable import TrainableNetwork
from segsnn.hw.limits import CORES
from segsnn.sw.compiler import check_model
from segsnn.sw.datasets.class_map import read_class_map
from segsnn.sw.datasets.labelled import Dataset, Sample, closest_classes
from segsnn.sw.datasets.layouts import open_dataset
from segsnn.sw.datasets.provenance import record_training
from segsnn.sw.models import model_path, open_model
from segsnn.sw.scoring.calibration import calibrate
from segsnn.sw.scoring.confusion import Confusion
from segsnn.sw.training.batches import Batches
from segsnn.sw.training.checkpoints import RunFiles
from segsnn.sw.training.job import Job
from segsnn.sw.training.learner import Learner
from segsnn.sw.training.mix import VALIDATION_FRAMES, digest, evenly, sources_of, survey
from segsnn.sw.training.own_layers import own_shapes
from segsnn.sw.training.processes import Team, join_team
from segsnn.sw.training.pruning import without_silent_layers
from segsnn.sw.training.recipes import Recipe
from segsnn.sw.training.work import least_work

VALIDATE_EVERY = 1000  # steps
SAMPLED_FRAMES = 200  # of a split, to prune or to calibrate by
GPU_LOADERS = 4


class Outcome(NamedTuple):
    model: Model
    steps: int
    resumed_at: int
    val_miou: float | None  # None without a val split


def train(job: Job) -> Outcome | None:
    """Train, or resume the same job. Under `torchrun`, only the first process has an outcome."""
    datasets = [open_dataset(job.dataset, "train", job.sequences, bit_depth=job.bit_depth)]
    datasets += [open_dataset(path, bit_depth=job.bit_depth) for path in job.also]
    parent = open_model(job.start_from) if job.start_from else None
    class_map = read_class_map(job.class_map)
    class_map.check_names(*(each.classes for each in datasets), parent.classes if parent else ())
    sources = sources_of(datasets, class_map)
    dataset = sources[0].dataset
    with join_team() as team, ExitStack() as stack:
        files = team.from_first(lambda: RunFiles(Path(job.out)))
        recipe = job.recipe(team.from_first(files.earlier_recipe), parent)
        network = _build_network(job, recipe, dataset, parent)
        batches = Batches(sources, recipe, job.seed, team, job.cache_mb, job.model_input(parent))
        if validation := dataset.splits.get("val", ()):
            survey(replace(sources[0], samples=validation), len(dataset.classes), quiet=True)
        steps, settings = batches.steps, _settings(job, parent, network, batches)
        team.from_first(lambda: stack.enter_context(files.claimed()))
        state = team.from_first(lambda: files.resume(settings, steps))

        if parent:
            kept_classes = closest_classes(dataset.classes, parent.classes, class_map)
            network.adopt(parent, kept_classes, batches[0].images)
        learner = Learner(network.to(team.device), recipe, steps, batches.class_shares)
        if state:
            learner.load_state_dict(state)
        resumed_at = learner.step
        _run_steps(job, team, learner, batches, files, settings)
        if team.rank > 0:
            return None
        provenance = settings | record_training(datasets, parent)
        model = replace(
            _export(network, dataset), input=batches.viewer.input, provenance=provenance
        )
        if recipe.work_budget:
            frames = (
                image
                for source in sources
                for image, _ in batches.viewer.plain(source, evenly(source.samples, SAMPLED_FRAMES))
            )
            model = without_silent_layers(model, frames)
        if validation:
            held_out = batches.viewer.plain(sources[0], evenly(validation, SAMPLED_FRAMES))
            model = calibrate(model, dataset, held_out).model
        check_model(model, CORES[recipe.core])
        files.save_model(model)
    return Outcome(model, steps, resumed_at, _score(model, batches, validation))


def _build_network(
    job: Job, recipe: Recipe, dataset: Dataset, parent: Model | None
) -> TrainableNetwork:
    """A network that the core can run within the budget, or else an `InputError`."""
    classes, limits = len(dataset.classes), CORES[recipe.core]
    if parent and (
        parent.classifies or any(each.changed("reset", "decay") for each in parent.layers)
    ):
        raise InputError(
            f"{job.start_from} cannot be fine-tuned: training has only segmenters whose neurons "
            "reset to zero and leak by a shift"
        )
    if parent:
        *body, readout = shapes_of(parent)
        shapes = (*body, replace(readout, channels=classes))
    elif job.layers is not None:
        shapes = own_shapes(
            Path(job.layers) if isinstance(job.layers, str) else job.layers, classes
        )
    else:
        shapes = NETWORKS[recipe.network](Widths(*recipe.widths), classes)
    torch.manual_seed(job.seed)
    network = TrainableNetwork(shapes, job.time_steps or (parent.time_steps if parent else 1))
    try:
        check_model(_export(network, dataset), limits)
    except InputError as error:
        shape = Option("widths" if job.layers is None else "layers")
        if parent:
            shape = Option("start_from", flag="--from")
        choices = f"{shape}, {Option('time_steps')} or {Option('core')}"
        raise InputError(f"the core cannot run this shape: {error}. Change {choices}") from None
    if recipe.work_budget and recipe.work_budget <= (floor := least_work(network, limits)):
        raise InputError(
            f"{Option('work_budget')}: this shape takes {floor:,} cycles with no spike at all"
        )
    return network


def _export(network: TrainableNetwork, dataset: Dataset) -> Model:
    return Model(
        layers=network.export(),
        classes=dataset.classes,
        colours=dataset.colours,
        time_steps=network.time_steps,
    )


def _score(model: Model, batches: Batches, samples: Sequence[Sample]) -> float | None:
    """The mIoU of whole frames on the golden model."""
    network, confusion = IntegerNetwork(model), Confusion(model.classes, batches.dataset)
    for image, labels in batches.viewer.plain(batches.sources[0], samples):
        confusion.add(labels, network(image).mask)
    return confusion.miou


def _settings(
    job: Job, parent: Model | None, network: TrainableNetwork, batches: Batches
) -> dict[str, str]:
    """All that decides the result. A checkpoint must match it, and the model records it."""
    dataset, (found, *others) = batches.dataset, batches.surveys
    facts = asdict(batches.recipe) | {
        "recipe": job.named_recipe(parent),
        "changes": sorted(job.changes),
        "steps": batches.steps,
        "processes": batches.team.size,
        "seed": job.seed,
        "input": batches.viewer.input.kind,
        "time_steps": network.time_steps,
        "channels": [shape.channels for shape in network.shapes],
        "classes": dataset.classes,
        "also": [{"frames": len(s.pixels), "labels_digest": s.labels_digest} for s in others],
    }
    if job.layers is not None:
        del facts["network"], facts["widths"]
        facts["layers"] = [astuple(shape) for shape in network.shapes]
    parent_file = model_path(job.start_from) if job.start_from else None
    return {name: json.dumps(value) for name, value in facts.items()} | {
        "dataset": f"{dataset.kind}, {len(found.pixels)} frames",
        "labels_digest": found.labels_digest,
        "class_map_digest": digest(b"".join(each.ids.tobytes() for each in batches.sources)),
        "parent_digest": digest(parent_file.read_bytes()) if parent_file else "none",
    }


def _run_steps(
    job: Job,
    team: Team,
    learner: Learner,
    batches: Batches,
    files: RunFiles,
    settings: Mapping[str, str],
) -> None:
    on_gpu = team.device.type == "cuda"
    loader = DataLoader(
        batches,
        batch_size=None,
        sampler=range(learner.step, learner.steps),
        num_workers=GPU_LOADERS * on_gpu if job.workers is None else job.workers,
        pin_memory=on_gpu,
    )
    if team.rank > 0:
        for batch in loader:
            learner.learn(batch)
        return
    bar = tqdm(
        loader,
        f"training on {team.device.type}",
        learner.steps,
        initial=learner.step,
        unit="step",
        mininterval=0.5 if sys.stderr.isatty() else 60,
    )
    # `purge_step` hides what a killed run logged after its last checkpoint.
    log = SummaryWriter(files.folder, purge_step=learner.step + 1)
    dataset = batches.dataset
    shown: dict[str, str] = {}
    validation = dataset.splits.get("val", ())
    with closing(log), bar:
        for batch in bar:
            figures = learner.learn(batch)
            shown |= {"loss": f"{figures['cross_entropy']:.2f}", "work": f"{figures['work']:,.0f}"}
            if validation and learner.step % VALIDATE_EVERY == 0:
                some = evenly(validation, VALIDATION_FRAMES)
                miou = _score(_export(learner.network, dataset), batches, some) or 0
                figures["val_miou"], shown["val_miou"] = miou, f"{miou:.1f}"
            for name, value in figures.items():
                log.add_scalar(name, value, learner.step)
            if learner.step % job.checkpoint_every == 0 or learner.step == learner.steps:
                log.flush()  # or a kill would leave a gap in the curves
                files.save_checkpoint(settings, learner.state_dict())
            bar.set_postfix(shown, refresh=False)
