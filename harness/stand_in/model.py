"""The stand-in denoiser as a MODEL that the host's samplers, guiders and patches accept."""

import comfy.model_base
import comfy.model_management
import comfy.model_patcher
import comfy.model_sampling
import comfy.supported_models_base
import comfy.utils
import torch
from comfy.patcher_extension import WrapperExecutor, WrappersMP, get_all_wrappers

from . import formats
from .posterior import posterior_mean


class StandIn(comfy.model_base.BaseModel):
    """The mean of the conditioning shifts the centre, so empty conditioning makes CFG neutral."""

    def __init__(self, config, model_type, latent, spread):
        super().__init__(config, model_type)
        self.diffusion_model = torch.nn.Linear(1, 1)  # the host expects weights to manage
        self.diffusion_model.dtype = torch.float32
        if self.latent_format.latent_dimensions == 3 and latent.ndim == 4:
            latent = latent.unsqueeze(2)
        self.centre = self.process_latent_in(latent.float())
        self.spread = spread

    def _apply_model(self, x, sigma, c_concat, context, control, transformer_options, **_):
        # Like a real network, pass through the wrappers in which EasyCache and other packs sit.
        wrappers = get_all_wrappers(WrappersMP.DIFFUSION_MODEL, transformer_options)
        network = WrapperExecutor.new_class_executor(self._predict, self, wrappers)
        scaled = self.model_sampling.calculate_input(sigma, x)
        output = network.execute(scaled, sigma, context, transformer_options)
        return self.model_sampling.calculate_denoised(sigma, output, x)

    def _predict(self, scaled, sigma, context, transformer_options):
        """The noise, or in a flow the velocity: both are (x - x0) / sigma."""
        x = scaled / self.model_sampling.calculate_input(sigma, torch.ones_like(scaled))
        per_item = (-1,) + (1,) * (x.ndim - 1)
        sigma = sigma.view(per_item).clamp(min=1e-6)
        centre = self._centre_like(x, len(transformer_options["cond_or_uncond"]))
        centre = centre + context.mean((1, 2)).view(per_item)
        flow = isinstance(self.model_sampling, comfy.model_sampling.CONST)
        return (x - posterior_mean(x, sigma, centre, self.spread, flow)) / sigma

    def _centre_like(self, x, copies):
        """The centre at the size of x, which holds one copy of the batch for each conditioning."""
        centre = self.centre.to(x.device)
        if centre.shape[2:] != x.shape[2:]:
            mode = {3: "linear", 4: "bilinear", 5: "trilinear"}[x.ndim]
            centre = torch.nn.functional.interpolate(centre, x.shape[2:], mode=mode)
        return torch.cat([comfy.utils.repeat_to_batch_size(centre, len(x) // copies)] * copies)


def stand_in_model(latent, latent_format="SD15", sampling="EPS", spread=0.0):
    """`latent` is in VAE space, one centre or one for each batch item; `spread` is in model space."""
    config = comfy.supported_models_base.BASE({"disable_unet_model_creation": True})
    config.latent_format = formats.latent_format(latent_format)
    model = StandIn(config, comfy.model_base.ModelType[sampling], latent, spread)
    devices = comfy.model_management.get_torch_device(), comfy.model_management.unet_offload_device()
    return comfy.model_patcher.ModelPatcher(model, *devices)
