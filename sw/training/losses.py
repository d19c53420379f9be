"""Losses on logits [batch, classes, height, width] and labels [batch, height, width]."""

import torch
import torch.nn.functional as F
from torch import Tensor

from segsnn.sw.datasets.labelled import IGNORED


def cross_entropy(logits: Tensor, labels: Tensor, class_weights: Tensor) -> Tensor:
    """The weighted mean over labelled pixels, and 0 if there are none."""
    total = F.cross_entropy(logits, labels, class_weights, ignore_index=IGNORED, reduction="sum")
    return total / class_weights[labels[labels != IGNORED]].sum().clamp(min=1e-6)


def lovasz(logits: Tensor, labels: Tensor) -> Tensor:
    """Lovász-softmax (Berman et al., 2018): a convex stand-in for 1 - mIoU of the batch."""
    labelled = labels != IGNORED
    present: Tensor = torch.unique(labels[labelled])
    truth = (labels[labelled] == present[:, None]).float()
    probabilities = logits.softmax(1).transpose(0, 1).flatten(1)[present]
    errors = (truth - probabilities.index_select(1, labelled.flatten().nonzero()[:, 0])).abs()
    with torch.no_grad():
        order = errors.argsort(descending=True, stable=True)
        ranked = truth.gather(1, order)
        area = truth.sum(1, keepdim=True)
        iou_loss = 1 - (area - ranked.cumsum(1)) / (area + (1 - ranked).cumsum(1))
        weights = torch.empty_like(errors).scatter_(1, order, F.pad(iou_loss, (1, 0)).diff())
    return (errors * weights).sum() / max(len(present), 1)


def disagreement(logits: Tensor, other: Tensor) -> Tensor:
    """For each pixel, a smooth measure of whether two predictions differ in class.

    Unlike a divergence, it gives the network no reward for being unsure.
    """
    return (logits.softmax(1) - other.softmax(1)).abs().sum(1) / 2
