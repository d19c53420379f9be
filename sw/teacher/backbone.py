"""The pretrained DINOv2 whose features a teacher reads."""

import math
from typing import Any, cast

import cv2
import torch
from torch import Tensor, nn

from segsnn.golden.errors import InputError, Option
from segsnn.sw.extras import needs_extra
from segsnn.sw.frames import Pixels, size_of
from segsnn.sw.training.precision import fast_dtype

PATCHES = 800  # in a frame, whatever its size: the time grows faster than their number
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's, as DINOv2 expects


class Backbone:
    """`name` is a DINOv2 on the Hugging Face Hub, or its folder."""

    def __init__(self, name: str, device: torch.device) -> None:
        with needs_extra("teacher", "a teacher", packages="transformers"):
            from transformers import AttentionInterface, AutoConfig, Dinov2Model
        AttentionInterface.register("head_by_head", _attend_head_by_head)
        attention = "head_by_head" if device.type == "cpu" else "sdpa"
        try:
            # Another kind would load all the same, with random weights for those that it lacks.
            kind = AutoConfig.from_pretrained(name, trust_remote_code=False).model_type
            if kind != "dinov2":
                raise ValueError(f"it is a {kind}, not a dinov2")
            loaded = Dinov2Model.from_pretrained(
                name, use_safetensors=True, attn_implementation=attention
            )
        except (OSError, ValueError) as error:
            raise InputError(f"{Option('backbone')}: cannot load {name}: {error}") from None
        self._device, self._dtype = device, fast_dtype(device)
        self._network: Any = nn.Module.to(loaded, device, self._dtype)
        self._patch = cast(int, loaded.config.patch_size)
        self.channels = 2 * loaded.config.hidden_size

    @torch.no_grad()
    def features(self, pixels: Pixels) -> Tensor:
        """[channels, rows, columns] of patches, from the last block and from a third before it."""
        width, height = size_of(pixels)
        density = math.sqrt(PATCHES / (width * height))
        columns, rows = max(round(width * density), 1), max(round(height * density), 1)
        size = columns * self._patch, rows * self._patch
        method = cv2.INTER_AREA if width > 2 * size[0] else cv2.INTER_CUBIC
        scaled = cv2.resize(pixels, size, interpolation=method)
        image = torch.tensor((scaled / 255 - _MEAN) / _DEVIATION).to(self._device, self._dtype)
        blocks = self._network(image.permute(2, 0, 1)[None], output_hidden_states=True)
        earlier = blocks.hidden_states[len(blocks.hidden_states) * 2 // 3]
        tokens = torch.cat([self._network.layernorm(earlier), blocks.last_hidden_state], -1)
        return tokens[0, 1:].reshape(rows, columns, -1).permute(2, 0, 1)


def _attend_head_by_head(
    _module: nn.Module, query: Tensor, key: Tensor, value: Tensor, *_: Any, **options: Any
) -> tuple[Tensor, None]:
    """One head's scores stay in a CPU's cache, which halves the time of PyTorch's own kernel."""
    heads = zip(query[0] * options["scaling"], key[0], value[0], strict=True)
    return torch.stack([(q @ k.T).softmax(-1) @ v for q, k, v in heads], 1)[None], None
