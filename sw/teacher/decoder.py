"""From a backbone's features to class scores with sharp edges."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_WIDTH = 32
_HINTS = 21  # channels that carry what the classes' scores do not, such as where in a patch


class Decoder(nn.Module):
    """A linear layer classifies each patch, and a few convolutions move its edges to the pixels'.

    The linear layer is what holds on footage unlike the data sets, so it is fitted alone.
    """

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        self.classifier = nn.Linear(channels, classes)
        self.hints = nn.Conv2d(channels, _HINTS, 1)
        self.edges = nn.Sequential(
            *_block(3, _WIDTH // 2, stride=2), *_block(_WIDTH // 2, _WIDTH, stride=2)
        )
        self.correction = nn.Sequential(
            *_block(classes + _HINTS + _WIDTH, _WIDTH),
            *_block(_WIDTH, _WIDTH, dilation=3),
            nn.Conv2d(_WIDTH, classes, 1),
        )

    def forward(self, features: Tensor, images: Tensor) -> Tensor:
        """Logits for features [batch, channels, rows, columns] and images [batch, y, x, 3]."""
        edges = self.edges(images.permute(0, 3, 1, 2) / 64 - 2)
        patches = self.classifier(features.permute(0, 2, 3, 1)).permute(0, 3, 1, 2).detach()
        hints = self.hints(F.dropout(features, 0.3, self.training))
        logits, hints = (
            F.interpolate(part, edges.shape[2:], mode="bilinear") for part in (patches, hints)
        )
        correction: Tensor = self.correction(torch.cat([logits / 4, hints, edges], 1))
        return logits + correction


def _block(inputs: int, outputs: int, stride: int = 1, dilation: int = 1) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation), nn.ReLU(inplace=True)]
