"""One step of training, and the state that the next one depends on."""

from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, distributed, nn

from segsnn.golden.errors import Option, RunError
from segsnn.golden.trainable import TrainableNetwork, upsample
from segsnn.hw.limits import CORES
from segsnn.sw.training import losses
from segsnn.sw.training.batches import Batch
from segsnn.sw.training.muon import Muon
from segsnn.sw.training.precision import fast_arithmetic
from segsnn.sw.training.recipes import Recipe
from segsnn.sw.training.work import frame_work

WARM_UP = 0.02
DECAY_FROM = 0.3
NORM_MOMENTUM = 0.02
LATE_CROSS_ENTROPY = 0.2  # it rewards doubt, and a mask flickers where the network is in doubt
RARE_SHARE = 0.02  # of the labelled pixels
LABEL_STRIDE = 4  # the loss reads every fourth pixel each way; scores are coarser still
SOFT_WORK_ALLOWANCE = 0.5  # over the budget, until the ramps have hardened
PRICE_RATE = 0.005
MAX_PRICE = 3.0
READOUT_RATE = 0.25  # of the learning rate, for weights that no batch norm follows


class Learner:
    """Holds the network to its work budget by a price on work, which rises while it is over."""

    def __init__(
        self, network: TrainableNetwork, recipe: Recipe, steps: int, class_shares: NDArray
    ) -> None:
        self.network, self.recipe, self.steps = network, recipe, steps
        self.step, self.price = 0, 0.0
        self._device = network.readout.weight.device
        shares = torch.tensor(class_shares).to(network.readout.weight)
        self._class_weights = losses.class_weights(shares * recipe.balance_classes)
        self._rare_classes = (shares < RARE_SHARE).nonzero()
        self._optimisers = _optimisers(network, recipe)
        self._peak_rates = [group["lr"] for group in self._groups()]
        self._replica: nn.Module = network
        if distributed.is_initialized():
            self._replica = nn.parallel.DistributedDataParallel(network)

    def learn(self, batch: Batch) -> dict[str, float]:
        """Take a step, and return its figures."""
        recipe, network, progress = self.recipe, self.network, self.step / self.steps
        images, labels = (part.to(self._device, non_blocking=True) for part in batch[:2])
        hardness = _ramp(progress, recipe.soft_until, recipe.hard_at)
        network.train(progress < recipe.fold_at)
        for layer in network.spiking_layers:
            layer.momentum = max(NORM_MOMENTUM, 1 / (self.step + 1))  # a plain mean at first
        other = None
        if batch.twins is not None:
            with torch.no_grad():
                other, _ = self._forward(batch.twins.to(self._device), hardness)
            cells, pixels = self._region(other.shape[-1])
            other, images, labels = other[..., cells], images[:, :, pixels], labels[..., pixels]
        logits, spikes = self._forward(images, hardness)
        terms = self._loss_terms(logits, other, labels)
        weights = {"lovasz": recipe.lovasz_weight, "disagreement": recipe.consistency_weight}
        if other is not None:
            weights["cross_entropy"] = LATE_CROSS_ENTROPY
        loss = torch.stack([weights.get(name, 1) * term for name, term in terms.items()]).sum()
        work = terms["work"] = frame_work(network.shapes, spikes, images, CORES[recipe.core])
        if recipe.work_budget:
            excess = work / self._allowed_work(progress, hardness) - 1
            loss = loss + self.price * excess + 0.5 * excess.relu().square()
            self._reprice(excess.detach().clone())
        if not loss.isfinite():
            rate = Option("learning_rate")
            raise RunError(f"training diverged at step {self.step}: lower {rate}")
        network.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        if not network.training:
            # One step of one pixel weight shifts a whole channel, and no batch norm undoes it now.
            network.spiking_layers[0].weight.grad = None
        self._descend(progress)
        if recipe.furthest_threshold and network.training:
            for layer in network.spiking_layers:
                layer.keep_within_reach(recipe.furthest_threshold)
        self.step += 1
        figures = {name: term.item() for name, term in terms.items()}
        return figures | {"hardness": hardness, "work_price": self.price}

    def state_dict(self) -> dict[str, Any]:
        return {
            "step": self.step,
            "price": self.price,
            "network": self.network.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self._optimisers],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.step, self.price = state["step"], state["price"]
        self.network.load_state_dict(state["network"])
        for optimiser, saved in zip(self._optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)

    def _allowed_work(self, progress: float, hardness: float) -> float:
        recipe = self.recipe
        budget = (recipe.work_budget or 0) * self.network.time_steps
        tightness = _ramp(progress, recipe.hard_at, recipe.tight_at)
        budget = round(budget * (1 + recipe.early_work_allowance * (1 - tightness)))
        return budget * (1 + SOFT_WORK_ALLOWANCE * (1 - hardness))

    def _forward(self, images: Tensor, hardness: float) -> tuple[Tensor, dict[str, Tensor]]:
        with fast_arithmetic(self._device):
            logits, spikes = self._replica(images, hardness)
        return logits.float(), spikes

    def _region(self, columns: int) -> tuple[slice, slice]:
        """The columns of scores and of pixels to learn from: left and right ones in turn."""
        (turn, shape), scale = divmod(self.step, len(self.recipe.sizes)), self.network.scale
        kept = min(columns, -(-self.recipe.sizes[shape][0] // scale))
        first = (columns - kept) * (turn % 2)
        return slice(first, first + kept), slice(first * scale, (first + kept) * scale)

    def _loss_terms(
        self, logits: Tensor, other: Tensor | None, labels: Tensor
    ) -> dict[str, Tensor]:
        """`other` holds the logits of the same images with other noise and more around them."""
        stride = min(LABEL_STRIDE, self.network.scale)
        labels = labels[:, ::stride, ::stride].long()

        def at_labels(cells: Tensor) -> Tensor:
            pixels = upsample(cells, self.network.scale // stride)
            return pixels[..., : labels.shape[1], : labels.shape[2]].contiguous()

        logits = at_labels(logits)
        terms = {"cross_entropy": losses.cross_entropy(logits, labels, self._class_weights)}
        if self.recipe.lovasz_weight:
            terms["lovasz"] = losses.lovasz(logits, labels)
        if other is not None:
            # A rare class is mostly edges: never to predict it would be the cheapest way to agree.
            common = ~torch.isin(labels, self._rare_classes)
            terms["disagreement"] = (losses.disagreement(logits, at_labels(other)) * common).mean()
        return terms

    def _reprice(self, excess: Tensor) -> None:
        if distributed.is_initialized():
            distributed.all_reduce(excess)
            excess /= distributed.get_world_size()
        self.price = min(max(self.price + PRICE_RATE * excess.item(), 0.0), MAX_PRICE)

    def _descend(self, progress: float) -> None:
        if self.recipe.optimiser == "muon":
            share = min((progress + 1 / self.steps) / WARM_UP, 1 - _ramp(progress, DECAY_FROM, 1))
            for group, peak in zip(self._groups(), self._peak_rates, strict=True):
                group["lr"] = peak * share
        for optimiser in self._optimisers:
            optimiser.step()

    def _groups(self) -> list[dict[str, Any]]:
        return [group for optimiser in self._optimisers for group in optimiser.param_groups]


def _ramp(progress: float, start: float, end: float) -> float:
    """0 before `start` and 1 from `end`."""
    return 1.0 if progress >= end else max(progress - start, 0) / max(end - start, 1e-9)


def _optimisers(network: TrainableNetwork, recipe: Recipe) -> list[torch.optim.Optimizer]:
    rate = recipe.learning_rate
    if recipe.optimiser == "adam":
        return [torch.optim.Adam(network.parameters(), rate)]
    layers = network.spiking_layers
    groups: list[dict[str, Any]] = [
        {"params": [part for layer in layers for part in (layer.gain, layer.shift)]},
        {"params": network.readout.parameters(), "lr": rate * READOUT_RATE, "weight_decay": 0.05},
    ]
    adam = torch.optim.AdamW(groups, rate / 2, (0.9, 0.99), weight_decay=0, fused=True)
    return [Muon([layer.weight for layer in layers], rate), adam]
