"""The denoisers as MODELs that the host's samplers, guiders and patches accept."""

import comfy.model_base
import comfy.model_management
import comfy.model_patcher
import comfy.model_sampling
import comfy.supported_models_base
import comfy.utils
import torch
from comfy.patcher_extension import WrapperExecutor, WrappersMP, get_all_wrappers

from . import formats
from .painters import PAINTERS
from .posterior import posterior_mean


class Denoiser(comfy.model_base.BaseModel):
    """A subclass gives `_denoise`, from x, sigma and the conditioning to x0."""

    def __init__(self, network, latent_format, sampling, settings=None):
        config = comfy.supported_models_base.BASE({"disable_unet_model_creation": True})
        config.latent_format, config.sampling_settings = formats.latent_format(latent_format), settings or {}
        super().__init__(config, comfy.model_base.ModelType[sampling])
        self.diffusion_model = network
        self.diffusion_model.dtype = torch.float32

    def patcher(self):
        devices = comfy.model_management.get_torch_device(), comfy.model_management.unet_offload_device()
        return comfy.model_patcher.ModelPatcher(self, *devices)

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
        sigma = sigma.view((-1,) + (1,) * (x.ndim - 1)).clamp(min=1e-6)
        return (x - self._denoise(x, sigma, context, len(transformer_options["cond_or_uncond"]))) / sigma


class Painter(Denoiser):
    """A trained denoiser."""

    def __init__(self, name):
        network = PAINTERS[name]()
        super().__init__(network, network.latent_format, network.sampling, network.settings)

    def _denoise(self, x, sigma, context, copies):
        return self.diffusion_model(x, sigma.flatten(), context)


class StandIn(Denoiser):
    """Paints what it was given. The mean of the conditioning shifts that, so an empty one makes CFG neutral.

    `latent` is in VAE space, one centre or one for each batch item; `spread` is in model space.
    """

    def __init__(self, latent, latent_format="SD15", sampling="EPS", spread=0.0):
        super().__init__(torch.nn.Linear(1, 1), latent_format, sampling)  # the host expects weights to manage
        if self.latent_format.latent_dimensions == 3 and latent.ndim == 4:
            latent = latent.unsqueeze(2)
        self.centre = self.process_latent_in(latent.float())
        self.spread = spread

    def _denoise(self, x, sigma, context, copies):
        centre = self._centre_like(x, copies) + context.mean((1, 2)).view_as(sigma)
        flow = isinstance(self.model_sampling, comfy.model_sampling.CONST)
        return posterior_mean(x, sigma, centre, self.spread, flow)

    def _centre_like(self, x, copies):
        """The centre at the size of x, which holds one copy of the batch for each conditioning."""
        centre = self.centre.to(x.device)
        if centre.shape[2:] != x.shape[2:]:
            mode = {3: "linear", 4: "bilinear", 5: "trilinear"}[x.ndim]
            centre = torch.nn.functional.interpolate(centre, x.shape[2:], mode=mode)
        return torch.cat([comfy.utils.repeat_to_batch_size(centre, len(x) // copies)] * copies)
