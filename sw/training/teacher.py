"""A large pretrained network that learns a data set's classes, and labels other footage."""

from collections.abc import Sequence
from typing import cast

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from tqdm import tqdm

from segsnn.golden.errors import InputError
from segsnn.sw.datasets.labelled import IGNORED, Dataset, Mask, Sample
from segsnn.sw.extras import needs_extra
from segsnn.sw.frames import Pixels, size_of

STUDIED_FRAMES = 120  # of the data set, evenly spread
FITTING_STEPS = 600
PATCHES_A_STEP = 2048
ZOOM = 1.4  # when labelling, so that small things cover a patch
CONFIDENCE = 0.75  # below which a pixel stays unlabelled
SPILL_SHARE = 0.2  # of the pixels of one colour
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's, as DINOv2 expects


class Teacher:
    """A frozen DINOv2 backbone, and a linear layer from each patch to the classes."""

    def __init__(self, backbone: str, dataset: Dataset) -> None:
        with needs_extra("teacher", "a teacher", packages="transformers"):
            from transformers import Dinov2Model
        try:
            loaded = Dinov2Model.from_pretrained(backbone, use_safetensors=True)
        except (OSError, ValueError) as error:
            raise InputError(f"--backbone: cannot load {backbone}: {error}") from None
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._backbone: nn.Module = nn.Module.to(loaded, self._device)
        self._patch = cast(int, loaded.config.patch_size)
        samples = dataset.split("train")
        self._head = self._fit(dataset, samples[:: -(-len(samples) // STUDIED_FRAMES)])

    @torch.no_grad()
    def label(self, pixels: Pixels) -> Mask:
        """Class ids, and `IGNORED` where the teacher is unsure."""
        logits = self._head(self._features(pixels, ZOOM)).permute(2, 0, 1)[None]
        odds, ids = F.interpolate(logits, pixels.shape[:2], mode="bilinear")[0].softmax(0).max(0)
        mask = ids.where(odds >= CONFIDENCE, IGNORED).to(torch.uint8).cpu().numpy()
        return _without_spill(pixels, mask)

    @torch.no_grad()
    def _features(self, pixels: Pixels, zoom: float) -> Tensor:
        """[rows, columns, channels] of patches."""
        columns, rows = (max(round(side * zoom / self._patch), 1) for side in size_of(pixels))
        size = columns * self._patch, rows * self._patch
        scaled = (
            cv2.resize(pixels, size, interpolation=cv2.INTER_CUBIC) / 255 - _MEAN
        ) / _DEVIATION
        image = torch.tensor(scaled, dtype=torch.float32, device=self._device).permute(2, 0, 1)
        tokens: Tensor = self._backbone(image[None]).last_hidden_state[0, 1:]
        return tokens.reshape(rows, columns, -1)

    def _fit(self, dataset: Dataset, samples: Sequence[Sample]) -> nn.Linear:
        features, shares = [], []
        for sample in tqdm(samples, "teacher: studying", unit="frame", disable=None):
            pixels, mask = dataset.read_fitted(sample)
            patches = self._features(pixels, 1)
            planes = torch.tensor(mask == np.arange(len(dataset.classes))[:, None, None]).float()
            features.append(patches.flatten(0, 1))
            shares.append(F.adaptive_avg_pool2d(planes, patches.shape[:2]).flatten(1).T)  # type: ignore[arg-type]
        inputs, targets = torch.cat(features), torch.cat(shares).to(self._device)
        torch.manual_seed(0)
        head = nn.Linear(inputs.shape[1], targets.shape[1], device=self._device)
        optimiser = torch.optim.AdamW(head.parameters(), 0.005, weight_decay=0.1)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, FITTING_STEPS)
        for chosen in torch.randint(len(inputs), (FITTING_STEPS, PATCHES_A_STEP)):
            optimiser.zero_grad()
            F.cross_entropy(head(inputs[chosen]), targets[chosen]).backward()  # type: ignore[no-untyped-call]
            optimiser.step()
            schedule.step()
        return head


def _without_spill(pixels: Pixels, mask: Mask) -> Mask:
    """A patch spills its class over edges. Drop labels that are rare for their pixel's colour."""
    colours = np.ravel_multi_index(tuple(np.moveaxis(pixels // 32, 2, 0)), (8, 8, 8))
    votes = np.bincount((colours * 256 + mask).ravel(), minlength=512 * 256).reshape(512, 256)
    rare = votes < SPILL_SHARE * votes[:, :IGNORED].max(axis=1, keepdims=True)
    return np.where(rare[colours, mask], np.uint8(IGNORED), mask)
