"""Trains a small reader, and a previewer, for one VAE:

python -m benchmarks.training VAE PICTURES --name NAME
"""

import argparse
from pathlib import Path

import torch
from safetensors.torch import load_file

from grow_core.signal.networks import Previewer
from grow_core.vae import DiffusersVae

from .fit import load_probes
from .previewer import train_previewer
from .probes import make_probes
from .reader import Examples, train_reader


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.training", description=__doc__)
    parser.add_argument("vae", help="sd15, sdxl, or the path of a VAE with 8 pixels to a sample")
    parser.add_argument("pictures", type=Path, help="a folder of pictures that you may train on")
    parser.add_argument("--name", required=True, help="writes reader-NAME and previewer-NAME")
    parser.add_argument("--out", type=Path, default=Path("out/weights"))
    parser.add_argument("--probes", type=int, default=216, help="crops to pass through the VAE")
    parser.add_argument("--previewer-steps", type=int, default=4000)
    parser.add_argument("--reader-steps", type=int, default=6000)
    parser.add_argument("--start", type=Path, help="a reader to go on training")
    options = parser.parse_args()

    cache = options.out / f"probes-{options.name}"
    make_probes(DiffusersVae(options.vae, torch.bfloat16), options.pictures, cache, options.probes)
    probes = load_probes(cache)

    target = options.out / f"previewer-{options.name}.safetensors"
    if not target.exists():
        train_previewer(probes, options.previewer_steps, target)
    previewer = Previewer(probes.latent.shape[1])
    previewer.load_state_dict(load_file(target))

    examples = Examples(probes, previewer, options.pictures, seed=options.reader_steps)
    target = options.out / f"reader-{options.name}.safetensors"
    train_reader(examples, options.reader_steps, target, options.start)
    print(f"Read with: grow-watermark read PICTURE --reader {target}")


if __name__ == "__main__":
    main()
