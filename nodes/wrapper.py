"""The model wrapper that serves both sampler nodes."""

from dataclasses import dataclass
from typing import Any

from comfy.model_sampling import CONST
from comfy.patcher_extension import WrappersMP
from torch import Tensor

from ..grow_core import Family, GrowError, Guide, Margin, Mark, Settings, family_for, measure
from ..grow_core.guidance import check_still, shortfall
from .notices import Notice, Say, marked, numbered
from .store import KeyChoice

_INSTEAD = "Put GROW Mark Image after the last step that changes the picture."
_UNFINISHED = Notice(
    "warning",
    "This sampler leaves noise in the latent, so the mark is unfinished. "
    "The picture is marked only if the sampler that finishes it has GROW Model Patch too.",
)


def family_of(model: Any) -> Family:
    latent_format = model.get_model_object("latent_format")
    names = [kind.__name__ for kind in type(latent_format).__mro__]
    return family_for(names, latent_format.latent_rgb_factors, latent_format.latent_rgb_factors_bias)


@dataclass(frozen=True)
class Guidance:
    """Patched models are cached and reused, so this keeps nothing: a run's Guide lives in its options.

    If a run cannot leave a marked picture, a `strict` one refuses it; any other says so and goes on.
    """

    key: KeyChoice
    settings: Settings
    family: Family
    say: Say
    strict: bool = False

    @property
    def _slot(self) -> str:
        """One for each key: a second patch replaces the first, unless their keys differ."""
        return f"grow/{self.key.name}"

    def patch(self, model: Any) -> Any:
        model = model.clone()
        for kind, wrapper in (
            (WrappersMP.SAMPLER_SAMPLE, self._sample),
            (WrappersMP.PREDICT_NOISE, self._predict),
        ):
            model.remove_wrappers_with_key(kind, self._slot)
            model.add_wrapper_with_key(kind, self._slot, wrapper)
        return model

    def _predict(self, executor: Any, x: Tensor, sigma: Tensor, options: dict, seed: int | None) -> Tensor:
        x0 = executor(x, sigma, options, seed)
        guide = options.get(self._slot)
        return x0 if guide is None else guide.correct(x0, sigma)

    def _sample(
        self,
        executor: Any,
        guider: Any,
        sigmas: Tensor,
        extra_args: dict,
        callback: Any,
        noise: Tensor,
        latent: Tensor,
        mask: Tensor | None,
        *rest: Any,
    ) -> Tensor:
        check_still(noise.shape)
        guide = None
        if problem := shortfall(self.family, noise.shape, mask):
            if self.strict:
                raise GrowError(f"{problem} {_INSTEAD}")
            self.say(Notice("warning", f"{problem} This run adds no mark. {_INSTEAD}"))
        else:
            flow = isinstance(guider.inner_model.model_sampling, CONST)
            guide = Guide(self.key.mark(self.say), self.family, self.settings, sigmas.tolist(), flow, mask)
        extra_args["model_options"][self._slot] = guide
        result = executor(guider, sigmas, extra_args, callback, noise, latent, mask, *rest)
        if guide is None:
            return result
        if guide.sigmas[-1] > 0:
            self.say(_UNFINISHED)
            return result
        result = guide.finish(result)
        self._vouch(result, guide.mark)
        return result

    def _vouch(self, latent: Tensor, mark: Mark) -> None:
        """Never an error: by now there is a render to lose."""
        for index, margin in enumerate(measure(latent, mark, self.family)):
            text = marked(margin.ratio) if margin.marked else f"NOT MARKED: {self._why_not(margin)}"
            self.say(Notice("ok" if margin.marked else "warning", numbered(text, index, len(latent))))

    def _why_not(self, margin: Margin) -> str:
        return _INSTEAD
