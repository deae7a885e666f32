"""The model wrapper that serves both sampler nodes."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from comfy.model_patcher import set_model_options_post_cfg_function
from comfy.model_sampling import CONST
from comfy.patcher_extension import WrappersMP
from torch import Size, Tensor

from ..grow_core import Family, GrowError, Guide, Settings, family_for, measure
from ..grow_core.embed.guidance import check_still, inherits, shortfall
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
class _Run:
    guide: Guide | None
    shape: Size


@dataclass(frozen=True)
class Guidance:
    """Patched models are cached and reused, so this keeps nothing: a run's state lives in its options.

    `strict` is for a node that owns the run. It refuses a run that cannot leave a marked picture, where a
    patch says so and goes on, and the node calls `vouch` itself, after every other pack's wrapper.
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
        model.remove_wrappers_with_key(WrappersMP.PREDICT_NOISE, self._slot)
        model.add_wrapper_with_key(WrappersMP.PREDICT_NOISE, self._slot, self._predict)
        # First is outermost, so that the top-up has the last word.
        others = model.wrappers.get(WrappersMP.SAMPLER_SAMPLE, {})
        others.pop(self._slot, None)
        model.wrappers[WrappersMP.SAMPLER_SAMPLE] = {self._slot: [self._sample], **others}
        return model

    def vouch(self, latent: Tensor) -> None:
        """Says how each picture of a model-space latent ended. By now an error would lose a render."""
        margins = measure(latent, self.key.mark(self.say), self.family)
        for index, margin in enumerate(margins):
            text = marked(margin.ratio) if margin.marked else self._not_marked(latent[index], margin.ratio)
            self.say(Notice("ok" if margin.marked else "warning", numbered(text, index, len(latent))))

    def _not_marked(self, latent: Tensor, ratio: float) -> str:
        if not latent.isfinite().all():
            return "NOT MARKED: the latent has NaN or infinite values. Try the model in a higher precision."
        if not self.settings.hold:
            advice = "Turn 'hold' on: without it, later steps erase the mark."
        elif self.settings.strength < 1:
            advice = "Raise the strength to 1."
        else:
            advice = (
                "It has little room to hide a mark. Raise the strength, or upscale and use GROW Mark Image."
            )
        return f"NOT MARKED well enough to rely on, at {ratio:.1f}× the least that reads. {advice}"

    def _predict(self, executor: Any, x: Tensor, sigma: Tensor, options: dict, seed: int | None) -> Tensor:
        run = options.get(self._slot)
        if run is None or run.guide is None or x.shape != run.shape:  # a tile has no place in the pattern
            return executor(x, sigma, options, seed)
        # The cfg_pp samplers keep the unconditional prediction and take their direction from it. Left
        # uncorrected, it would let each correction in several times over.
        kept: list[Tensor] = []
        if options.get("disable_cfg1_optimization"):
            options = set_model_options_post_cfg_function(options.copy(), partial(_keep_unconditional, kept))
        x0 = executor(x, sigma, options, seed)
        corrected = run.guide.correct(x0, sigma)
        if kept:
            kept[-1].add_(corrected - x0)
        return corrected

    def _sample(
        self,
        executor: Any,
        guider: Any,
        sigmas: Tensor,
        extra_args: dict,
        callback: Any,
        noise: Tensor,
        source: Tensor,
        mask: Tensor | None,
        *rest: Any,
    ) -> Tensor:
        check_still(noise.shape)
        steps, guide = sigmas.tolist(), None
        problem = shortfall(self.family, noise.shape, mask)
        hopeless = problem is not None and not self._inherited(source, mask)
        if problem and hopeless:
            self._give_up(problem)
        if problem is None and steps[0] >= steps[-1]:  # unsampling runs the other way, towards noise
            flow = isinstance(guider.inner_model.model_sampling, CONST)
            guide = Guide(self.key.mark(self.say), self.family, self.settings, steps, flow, mask)
        if guide is not None and callback is not None and not self.strict:
            callback = partial(_finish_preview, guide, callback)

        extra_args["model_options"][self._slot] = _Run(guide, noise.shape)
        result = executor(guider, sigmas, extra_args, callback, noise, source, mask, *rest)
        result = result if guide is None else guide.finish(result)
        if self.strict or hopeless:
            return result
        if steps[-1] > 0:
            self.say(_UNFINISHED)
        else:
            self.vouch(result)
        return result

    def _give_up(self, problem: str) -> None:
        if self.strict:
            raise GrowError(f"{problem} {_INSTEAD}")
        self.say(Notice("warning", f"{problem} This run adds no mark. {_INSTEAD}"))

    def _inherited(self, source: Tensor, mask: Tensor | None) -> bool:
        """Whether this is a small repair to a picture that has the mark already."""
        if mask is None or shortfall(self.family, source.shape) or not (mark := self.key.peek()):
            return False
        return inherits(source, mask, mark, self.family)


def _keep_unconditional(kept: list[Tensor], args: dict) -> Tensor:
    kept.append(args["uncond_denoised"])
    return args["denoised"]


def _finish_preview(guide: Guide, callback: Any, step: int, x0: Tensor, x: Tensor, steps: int) -> Any:
    """The custom samplers return the last step's preview, as their `denoised_output`."""
    return callback(step, guide.finish(x0) if step == steps - 1 else x0, x, steps)
