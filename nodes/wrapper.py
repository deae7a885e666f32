"""The model wrappers that serve both sampler nodes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from comfy.model_patcher import set_model_options_post_cfg_function
from comfy.model_sampling import CONST
from comfy.patcher_extension import WrappersMP
from comfy.sampler_helpers import prepare_mask
from torch import Size, Tensor

from ..grow_core import GrowError, Mark
from ..grow_core.guidance.finish import Finisher, Outcome
from ..grow_core.guidance.growth import Guide, Settings
from ..grow_core.guidance.preflight import check_latent, inherits, shortfall
from .notices import OFF, Notice, Say, Severity, marked, numbered
from .recording import record
from .store import KeyChoice

_CHECKS, _PREVIEW = "grow/checks", "grow/preview"  # in the options, shared by the patches of one run
_INSTEAD = "Put GROW Mark Image after the last step that changes the picture."
_UNFINISHED = Notice(
    "warning",
    "This sampler leaves noise in the latent, so the mark is unfinished. "
    "The picture is marked only if the sampler that finishes it has GROW Model Patch too.",
)


@dataclass
class _Run:
    shape: Size
    guide: Guide | None = None
    hopeless: bool = False  # and the user has been told


@dataclass(frozen=True)
class Guidance:
    """Patched models are cached and reused, so this keeps nothing: a run's state lives in its options.

    `strict` is for a node that owns the run. It refuses a run that cannot leave a marked picture, where a
    patch says so and goes on.
    """

    key: KeyChoice
    settings: Settings
    finisher: Finisher
    say: Say
    strict: bool = False

    @property
    def _slot(self) -> str:
        """One for each key: a second patch replaces the first, unless their keys differ."""
        return f"grow/key/{self.key.name}"

    def patch(self, model: Any) -> Any:
        model = _wrapped(model, self._slot, self._sample)
        model.remove_wrappers_with_key(WrappersMP.PREDICT_NOISE, self._slot)
        model.add_wrapper_with_key(WrappersMP.PREDICT_NOISE, self._slot, self._predict)
        return model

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
        noise: Tensor,
        source: Tensor,
        sampler: Any,
        sigmas: Tensor,
        mask: Tensor | None,
        callback: Any,
        *rest: Any,
        **named: Any,
    ) -> Tensor:
        """Around the whole run, so that the VAE is loaded only once the host has done with the model."""
        model, options = executor.class_obj.model_patcher, executor.class_obj.model_options
        schedule = sigmas.tolist()  # now, since uni_pc writes over the last
        run = options[self._slot] = self._begin(model, source, schedule, mask)
        outermost = _CHECKS not in options
        checks = options.setdefault(_CHECKS, [])
        preview = options.setdefault(_PREVIEW, [])
        if outermost and callback:
            callback = partial(_keep_preview, preview, callback)
        result = executor(noise, source, sampler, sigmas, mask, callback, *rest, **named)

        space = model.get_model_object("latent_format")
        latent, outcomes = space.process_in(result.float()), None
        if run.guide and run.guide.finishes:
            sampled = latent
            latent, outcomes = self.finisher.finish(sampled, run.guide)
            # As a difference, so that what inpainting keeps is not rounded on its way there and back.
            result = (result + (space.process_out(latent) - space.process_out(sampled))).to(result.dtype)
            if preview and preview[0].shape == latent.shape:
                preview[0].copy_(latent)  # the custom samplers return it, as their `denoised_output`
        if schedule[-1] > 0 and not run.hopeless:
            self.say(_UNFINISHED)
        elif not run.hopeless:
            # Another key's patch may yet change the latent, and so the last of them has everyone's checked.
            checks.append(partial(self._report, outcomes=outcomes if outermost else None))
        for check in checks if outermost else ():
            check(latent)
        return result

    def _begin(self, model: Any, source: Tensor, sigmas: list[float], mask: Tensor | None) -> _Run:
        check_latent(source.shape, self.finisher.channels)
        painted = None
        if mask is not None:
            painted = prepare_mask(mask, source.shape, model.load_device).float().flatten(1, -3).amin(1)
        if problem := shortfall(source.shape, self.finisher.adapter.downscale, painted):
            if self._inherited(model, source, painted):
                return _Run(source.shape)
            if self.strict:
                raise GrowError(f"{problem} {_INSTEAD}")
            self.say(Notice("warning", f"{problem} This run adds no mark. {_INSTEAD}"))
            return _Run(source.shape, hopeless=True)
        if len(sigmas) < 2 or sigmas[0] < sigmas[-1]:  # unsampling runs the other way, towards noise
            return _Run(source.shape)
        flow = isinstance(model.get_model_object("model_sampling"), CONST)
        mark, finisher = self.key.mark(self.say), self.finisher
        return _Run(
            source.shape, Guide(mark, finisher.adapter, self.settings, sigmas, flow, painted, finisher.growth)
        )

    def _inherited(self, model: Any, source: Tensor, painted: Tensor | None) -> bool:
        """Whether this is a small repair to a picture that has the mark already."""
        if painted is None or shortfall(source.shape, self.finisher.adapter.downscale):
            return False
        latent = model.get_model_object("latent_format").process_in(source.to(painted))
        mark = self.key.peek()
        return mark is not None and inherits(latent, painted, mark, self.finisher)

    def _report(self, latent: Tensor, outcomes: list[Outcome] | None) -> None:
        """Says how each picture ended. By now an error would lose a render."""
        mark = self.key.mark(self.say)
        for index, outcome in enumerate(outcomes or self.finisher.check(latent, mark)):
            text = self._not_marked(outcome) if outcome.problem else _marked(outcome)
            level: Severity = "warning" if outcome.problem else "ok"
            self.say(Notice(level, numbered(text, index, len(latent)), outcome.margin))
            if not outcome.problem and outcome.picture is not None:
                self._record(outcome.picture, mark)

    def _record(self, picture: Tensor, mark: Mark) -> None:
        try:
            record(picture[:3], mark, picture[3] / 255 if len(picture) > 3 else None)
        except GrowError as error:
            self.say(Notice("warning", f"The picture is marked, but is not on your record. {error}"))

    def _not_marked(self, outcome: Outcome) -> str:
        if not self.settings.hold:
            advice = "Turn 'hold' on: without it, later steps erase the mark."
        elif self.settings.strength < 1:
            advice = "Raise the strength to 1."
        else:
            advice = "Put GROW Mark Image after VAE Decode."
        return f"NOT MARKED. {outcome.problem} {advice}"


def switched_off(model: Any, say: Say) -> Any:
    """A model that samples as it did, and says at each run that it adds no mark."""

    def sample(executor: Any, *arguments: Any, **named: Any) -> Tensor:
        say(OFF)
        return executor(*arguments, **named)

    return _wrapped(model, "grow/off", sample)


def _wrapped(model: Any, slot: str, wrapper: Callable[..., Tensor]) -> Any:
    """A clone. First is outermost, so that ours has the last word over other packs' wrappers."""
    model = model.clone()
    others = model.wrappers.get(WrappersMP.OUTER_SAMPLE, {})
    others.pop(slot, None)
    model.wrappers[WrappersMP.OUTER_SAMPLE] = {slot: [wrapper], **others}
    return model


def _marked(outcome: Outcome) -> str:
    text = marked(outcome.margin)
    return f"{text} This is an estimate: connect the VAE to have it checked." if outcome.estimated else text


def _keep_unconditional(kept: list[Tensor], args: dict) -> Tensor:
    kept.append(args["uncond_denoised"])
    return args["denoised"]


def _keep_preview(kept: list[Tensor], callback: Any, step: int, x0: Tensor, *rest: Any) -> Any:
    """A copy of each step's preview goes on, so that the finish can be written into the last."""
    kept[:] = [x0.clone()]
    return callback(step, kept[0], *rest)
