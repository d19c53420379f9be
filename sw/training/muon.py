"""Muon (Jordan et al., 2024) for convolutions that batch norm follows.

`torch.optim.Muon` takes only matrices, and computes in bfloat16 even where a CPU emulates it.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

from segsnn.sw.training.precision import fast_dtype

_MOMENTUM = 0.9
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 5
_TINY = 1e-12


class Muon(torch.optim.Optimizer):
    """Steps along the orthogonalised momentum, and keeps each filter's length.

    So `lr` is the size of a step relative to the weights, and no weight decay is needed.
    """

    def __init__(self, weights: Iterable[Tensor], lr: float) -> None:
        super().__init__(weights, {"lr": lr})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 1 - _MOMENTUM)
                update = _orthogonalise(weight.grad.lerp(momentum, _MOMENTUM).flatten(1))
                filters = weight.flatten(1)
                moved = filters - update * (group["lr"] * filters.norm() / (update.norm() + _TINY))
                moved *= (filters.norm(dim=1) / (moved.norm(dim=1) + _TINY))[:, None]
                weight.copy_(moved.view(weight.shape))


def _orthogonalise(matrix: Tensor) -> Tensor:
    """Bring every singular value close to 1."""
    a, b, c = _NEWTON_SCHULZ
    matrix = (matrix / (matrix.norm() + _TINY)).to(fast_dtype(matrix.device))
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix.float()
