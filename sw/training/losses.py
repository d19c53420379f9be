"""Losses on logits [batch, classes, height, width] and labels [batch, height, width]."""

import torch
import torch.nn.functional as F
from torch import Tensor

from segsnn.sw.datasets.labelled import IGNORED

ERROR_BINS = 64


def class_weights(shares: Tensor) -> Tensor:
    """From each class's share of the pixels: up to about ten times more for a rare one."""
    return 1 / torch.log(1.1 + shares)


def cross_entropy(logits: Tensor, labels: Tensor, class_weights: Tensor) -> Tensor:
    """The weighted mean over labelled pixels, and 0 if there are none."""
    total = F.cross_entropy(logits, labels, class_weights, ignore_index=IGNORED, reduction="sum")
    return total / class_weights[labels[labels != IGNORED]].sum().clamp(min=1e-6)


def lovasz(logits: Tensor, labels: Tensor) -> Tensor:
    """Lovász-softmax (Berman et al., 2018): a convex stand-in for 1 - mIoU of the batch.

    It ranks each class's errors. Counting them into bins does that far sooner than a sort.
    """
    classes = torch.arange(logits.shape[1], device=logits.device)[:, None, None]
    truth = labels[:, None] == classes
    errors = (truth.float() - logits.softmax(1)).abs() * (labels != IGNORED)[:, None]
    with torch.no_grad():
        # Bins run from the largest error down, and in each the other classes' pixels come first.
        bins = (classes * ERROR_BINS + ((1 - errors) * (ERROR_BINS - 1)).long()) * 2 + truth
        counts = bins.flatten().bincount(minlength=len(classes) * ERROR_BINS * 2)
        counts = counts.view(len(classes), -1)
        own = counts * (torch.arange(counts.shape[1], device=logits.device) % 2)
        area = own.sum(1, keepdim=True)
        iou_loss = 1 - (area - own.cumsum(1)) / (area + (counts - own).cumsum(1)).clamp(min=1)
        weights = F.pad(iou_loss, (1, 0)).diff() / counts.clamp(min=1) * (area > 0)
    return (errors * weights.take(bins)).sum() / (area > 0).sum().clamp(min=1)


def disagreement(logits: Tensor, other: Tensor) -> Tensor:
    """For each pixel, a smooth measure of whether two predictions differ in class.

    Unlike a divergence, it gives the network no reward for being unsure.
    """
    return (logits.softmax(1) - other.softmax(1)).abs().sum(1) / 2
