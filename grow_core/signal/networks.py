"""What the small networks share. The format depends on none of them."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

WEIGHTS = Path(__file__).parents[1] / "weights"


class Trunk(nn.Module):
    def __init__(self, inputs: int, width: int, blocks: int, outputs: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(inputs, width, 3, padding=1)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.ReLU(),
                nn.Conv2d(width, width, 3, padding=1),
                nn.ReLU(),
                nn.Conv2d(width, width, 3, padding=1),
            )
            for _ in range(blocks)
        )
        self.last = nn.Conv2d(width, outputs, 1)
        nn.init.zeros_(self.last.weight)

    def forward(self, maps: Tensor) -> Tensor:
        maps = self.first(maps.contiguous(memory_format=torch.channels_last))
        for block in self.blocks:
            maps = maps + block(maps)
        return self.last(maps).float().contiguous()


def loaded[Net: nn.Module](net: Net, path: Path) -> Net:
    net.load_state_dict(load_file(path))
    return net.requires_grad_(False).eval()
