"""From a labelled data set to a model file."""

import hashlib
import json
import sys
from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import NamedTuple

import torch
from torch.utils.data import DataLoader
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from segsnn.golden.architecture import Widths, segsnnnet, shapes_of
from segsnn.golden.errors import InputError
from segsnn.golden.model import Model
from segsnn.golden.model_file import load_model
from segsnn.golden.trainable import TrainableNetwork
from segsnn.sw.compiler import check_model
from segsnn.sw.datasets.labelled import Dataset, shared_classes
from segsnn.sw.datasets.layouts import open_dataset
from segsnn.sw.datasets.provenance import record_training
from segsnn.sw.scoring.evaluation import score_samples
from segsnn.sw.training.batches import Batches, survey
from segsnn.sw.training.checkpoints import RunFiles
from segsnn.sw.training.learner import Learner
from segsnn.sw.training.processes import Team, join_team
from segsnn.sw.training.pruning import without_silent_layers
from segsnn.sw.training.recipes import CHECKPOINT_EVERY, RECIPES, Recipe
from segsnn.sw.training.work import least_work

VALIDATE_EVERY = 1000  # steps
VALIDATION_FRAMES = 32  # while training; the final score is on the whole split
PRUNING_FRAMES = 500
GPU_LOADERS = 4


@dataclass(frozen=True, kw_only=True)
class Job:
    dataset: Path
    out: Path
    recipe: Recipe = RECIPES["default"]
    sequences: tuple[str, ...] = ()  # of DSEC, in place of its training split
    also: Path | None = None  # a second data set, mixed in
    start_from: Path | None = None  # a model to fine-tune, whose shape is kept
    widths: Widths | None = None
    time_steps: int | None = None  # 1, or those of `start_from`
    seed: int = 0
    checkpoint_every: int = CHECKPOINT_EVERY
    workers: int | None = None  # processes that prepare batches


class Outcome(NamedTuple):
    model: Model
    steps: int
    resumed_at: int
    val_miou: float | None  # None without a val split


def train(job: Job) -> Outcome | None:
    """Train, or resume the same job. Under `torchrun`, only the first process has an outcome."""
    dataset = open_dataset(job.dataset, "train", job.sequences)
    also = open_dataset(job.also) if job.also else None
    parent = load_model(job.start_from) if job.start_from else None
    network = _build_network(job, dataset, parent)
    with join_team() as team, ExitStack() as stack:
        files = team.from_first(lambda: RunFiles(job.out))
        recipe = team.from_first(lambda: files.recipe_to_follow(job.recipe))
        batches = Batches(dataset, recipe, job.seed, team, also)
        if "val" in dataset.splits:
            survey(dataset, dataset.split("val"), quiet=team.rank > 0)
        steps, settings = batches.steps, _settings(job, network, batches)
        team.from_first(lambda: stack.enter_context(files.claimed()))
        state = team.from_first(lambda: files.resume(settings, steps))

        if parent:
            network.adopt(
                parent, shared_classes(dataset.classes, parent.classes), batches[0].images
            )
        learner = Learner(network.to(team.device), recipe, steps, batches.found.pixels.sum(axis=0))
        if state:
            learner.load_state_dict(state)
        resumed_at = learner.step
        _run_steps(job, team, learner, batches, files, settings)
        if team.rank > 0:
            return None
        model = replace(
            _export(network, dataset),
            provenance=settings | record_training(filter(None, (dataset, also)), parent),
        )
        if recipe.work_budget:
            some = batches.samples[:: -(-len(batches.samples) // PRUNING_FRAMES)]
            model = without_silent_layers(model, (dataset.read_fitted(each)[0] for each in some))
        check_model(model)
        files.save_model(model)
    miou = score_samples(model, dataset, dataset.splits.get("val", ())).miou
    return Outcome(model, steps, resumed_at, miou)


def _build_network(job: Job, dataset: Dataset, parent: Model | None) -> TrainableNetwork:
    """A network that the core can run within the budget, or else an `InputError`."""
    classes = len(dataset.classes)
    if parent and job.widths:
        raise InputError(f"--widths: fine-tuning keeps the shape of {job.start_from}")
    if parent:
        *body, readout = shapes_of(parent)
        shapes = (*body, replace(readout, channels=classes))
    else:
        shapes = segsnnnet(job.widths or Widths(), classes)
    torch.manual_seed(job.seed)
    network = TrainableNetwork(shapes, job.time_steps or (parent.time_steps if parent else 1))
    try:
        check_model(_export(network, dataset))
    except InputError as error:
        raise InputError(f"the core cannot run these --widths and --time-steps: {error}") from None
    if job.recipe.work_budget and job.recipe.work_budget <= (floor := least_work(network)):
        raise InputError(f"--work-budget: this shape takes {floor:,} cycles with no spike at all")
    return network


def _export(network: TrainableNetwork, dataset: Dataset) -> Model:
    return Model(
        layers=network.export(),
        classes=dataset.classes,
        colours=dataset.colours,
        time_steps=network.time_steps,
    )


def _settings(job: Job, network: TrainableNetwork, batches: Batches) -> dict[str, str]:
    """All that decides the result. A checkpoint must match it, and the model records it."""
    dataset = batches.dataset
    facts = asdict(batches.recipe) | {
        "steps": batches.steps,
        "processes": batches.processes,
        "seed": job.seed,
        "time_steps": network.time_steps,
        "channels": [shape.channels for shape in network.shapes],
        "classes": dataset.classes,
    }
    if batches.found_also:
        counts = batches.found_also.pixels
        facts["also"] = {"frames": len(counts), "labels_digest": _digest(counts.tobytes())}
    return {name: json.dumps(value) for name, value in facts.items()} | {
        "dataset": f"{dataset.kind}, {len(batches.samples)} frames",
        "labels_digest": _digest(batches.found.pixels.tobytes()),
        "parent_digest": _digest(job.start_from.read_bytes()) if job.start_from else "none",
    }


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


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
                some = validation[:: -(-len(validation) // VALIDATION_FRAMES)]
                miou = score_samples(_export(learner.network, dataset), dataset, some).miou or 0
                figures["val_miou"], shown["val_miou"] = miou, f"{miou:.1f}"
            for name, value in figures.items():
                log.add_scalar(name, value, learner.step)
            if learner.step % job.checkpoint_every == 0 or learner.step == learner.steps:
                log.flush()  # or a kill would leave a gap in the curves
                files.save_checkpoint(settings, learner.state_dict())
            bar.set_postfix(shown, refresh=False)
