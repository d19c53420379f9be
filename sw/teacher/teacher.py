"""Fits a decoder to labelled frames, and labels other frames with it."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from tqdm import tqdm

from segsnn.sw.datasets.labelled import IGNORED, Dataset, Mask, resize_mask
from segsnn.sw.frames import Pixels, resize, size_of
from segsnn.sw.teacher.backbone import Backbone
from segsnn.sw.teacher.decoder import Decoder
from segsnn.sw.training import augment, losses
from segsnn.sw.training.mix import Source, evenly
from segsnn.sw.training.precision import fast_arithmetic

STUDIED_FRAMES = 200  # of each data set, evenly spread
CLASSIFIER_STEPS = 600
PATCHES_A_STEP = 2048
REFINING_EPOCHS = 7
CONFIDENCE = 0.55  # below which a pixel stays unlabelled


class _Example(NamedTuple):
    features: Tensor
    pixels: Pixels
    mask: Mask


class Teacher:
    """A frozen backbone and a decoder, which `fit` makes or a caller loads."""

    def __init__(self, backbone: str, like: Dataset) -> None:
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._backbone, self._classes = Backbone(backbone, self._device), len(like.classes)
        torch.manual_seed(0)
        self.decoder = Decoder(self._backbone.channels, self._classes).to(self._device).eval()

    def fit(self, sources: Sequence[Source]) -> None:
        chosen = [(each, s) for each in sources for s in evenly(each.samples, STUDIED_FRAMES)]
        examples = []
        for source, sample in tqdm(chosen, "teacher: studying", unit="frame", disable=None):
            pixels, mask = source.read(sample)
            fitted = resize(pixels)
            mask = resize_mask(mask, size_of(fitted))
            examples.append(_Example(self._backbone.features(pixels), fitted, mask))
        class_weights = self._fit_classifier(examples)
        self._fit_correction(examples, class_weights)

    @torch.no_grad()
    def label(self, pixels: Pixels, confidence: float = CONFIDENCE) -> Mask:
        """Class ids, and `IGNORED` where the teacher is less sure than `confidence`."""
        odds = self._logits(self._backbone.features(pixels), pixels)[0].softmax(0).cpu().numpy()
        best, mask = np.zeros(pixels.shape[:2], np.float32), np.zeros(pixels.shape[:2], np.uint8)
        for class_id, plane in enumerate(odds):
            plane = cv2.resize(plane, size_of(pixels))
            np.copyto(mask, class_id, where=plane > best)
            np.maximum(best, plane, out=best)
        return np.where(best >= confidence, mask, np.uint8(IGNORED))

    def _logits(self, features: Tensor, pixels: Pixels) -> Tensor:
        with fast_arithmetic(self._device):
            image = torch.tensor(pixels, device=self._device)
            logits: Tensor = self.decoder(features[None], image[None])
        return logits.float().contiguous()

    def _fit_classifier(self, examples: Sequence[_Example]) -> Tensor:
        """Each patch learns its classes' shares. Returns a weight for each class."""
        shares = []
        for features, _, mask in examples:
            planes = torch.tensor(mask == np.arange(self._classes)[:, None, None]).float()
            shares.append(F.adaptive_avg_pool2d(planes, tuple(features.shape[1:])).flatten(1).T)  # type: ignore[arg-type]
        inputs = torch.cat([example.features.flatten(1).T for example in examples])
        targets = torch.cat(shares).to(self._device)
        class_weights = losses.class_weights(targets.sum(0) / targets.sum()).sqrt()
        classifier = self.decoder.classifier
        optimiser = torch.optim.AdamW(classifier.parameters(), 0.002, weight_decay=0.3)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, CLASSIFIER_STEPS)
        for chosen in torch.randint(len(inputs), (CLASSIFIER_STEPS, PATCHES_A_STEP)):
            logits = classifier(inputs[chosen].float())
            _descend(F.cross_entropy(logits, targets[chosen], class_weights), optimiser, schedule)
        return class_weights

    def _fit_correction(self, examples: Sequence[_Example], class_weights: Tensor) -> None:
        rng, steps = np.random.default_rng(0), REFINING_EPOCHS * len(examples)
        optimiser = torch.optim.AdamW(self.decoder.parameters(), weight_decay=0.1, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.002, steps, pct_start=0.05)
        self.decoder.train()
        for index in tqdm(rng.permutation(steps), "teacher: fitting", disable=None):
            features, pixels, mask = examples[index % len(examples)]
            # The features hardly change with the light, and nor must the edges.
            pixels = augment.relight(rng, augment.add_weather(rng, pixels, mask, None), mask, None)
            logits = self._logits(features, pixels)
            labels = resize_mask(mask, (logits.shape[3], logits.shape[2]))
            truth = torch.tensor(labels, device=self._device)[None].long()
            _descend(losses.cross_entropy(logits, truth, class_weights), optimiser, schedule)
        self.decoder.eval()


def _descend(
    loss: Tensor, optimiser: torch.optim.Optimizer, schedule: torch.optim.lr_scheduler.LRScheduler
) -> None:
    optimiser.zero_grad()
    loss.backward()  # type: ignore[no-untyped-call]
    optimiser.step()
    schedule.step()
