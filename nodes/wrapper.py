"""The model wrappers that serve both sampler nodes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from comfy.model_sampling import CONST
from comfy.patcher_extension import WrappersMP
from comfy.sampler_helpers import prepare_mask
from torch import Size, Tensor

from ..grow_core import GrowError, Mark, record_picture
from ..grow_core.guidance import Finisher, Guide, Outcome, Run, Settings, check_latent, inherits, shortfall
from .finisher import finisher_for, out_of_memory
from .notices import OFF, Notice, Say, Severity, marked, numbered
from .recording import running_origin
from .store import KeyChoice

_CHECKS, _PREVIEW = "grow/checks", "grow/preview"  # in the options, shared by the patches of one run
_INSTEAD = "Put GROW Mark Image after the last step that changes the picture."
_GROWN = 0.7  # the margin of what grew, from which it is too costly to erase
_NO_MEMORY = Notice(
    "warning",
    "NOT MARKED. There was not enough memory to finish the mark, so the picture is as it was sampled. "
    "Save it with GROW Save Image, which needs far less.",
)
_UNFINISHED = Notice(
    "warning",
    "This sampler leaves noise in the latent, so the mark is unfinished. "
    "The picture is marked only if the sampler that finishes it has GROW Model Patch too.",
)


@dataclass
class _State:
    shape: Size
    finisher: Finisher | None = None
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
    vae: Any
    say: Say
    strict: bool = False

    @property
    def _slot(self) -> str:
        """One for each key: a second patch replaces the first, unless their keys differ."""
        return f"grow/key/{self.key.name}"

    def patch(self, model: Any) -> Any:
        finisher_for(model, self.vae)  # refuses a VAE that cannot serve, before any sampler runs
        model = _wrapped(model, self._slot, self._sample)
        model.remove_wrappers_with_key(WrappersMP.PREDICT_NOISE, self._slot)
        model.add_wrapper_with_key(WrappersMP.PREDICT_NOISE, self._slot, self._predict)
        return model

    def _predict(self, executor: Any, x: Tensor, sigma: Tensor, options: dict, seed: int | None) -> Tensor:
        state = options.get(self._slot)
        if (
            state is None or state.guide is None or x.shape != state.shape
        ):  # a tile has no place in the pattern
            return executor(x, sigma, options, seed)
        return state.guide.predict(lambda shown: executor(shown, sigma, options, seed), x, sigma)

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
        state = options[self._slot] = self._begin(model, source, noise, schedule, mask)
        outermost = _CHECKS not in options
        checks = options.setdefault(_CHECKS, [])
        preview = options.setdefault(_PREVIEW, [])
        if outermost and callback:
            callback = partial(_keep_preview, preview, callback)
        result = executor(noise, source, sampler, sigmas, mask, callback, *rest, **named)

        space, outcomes = model.get_model_object("latent_format"), None
        sampled = latent = space.process_in(result.to(model.load_device, torch.float32))
        if state.guide and schedule[-1] > 0:
            latent = sampled + state.guide.unfinished(sampled, schedule[-1])
        elif state.guide and state.finisher:
            with self._keeping_the_render(state):
                latent, outcomes = state.finisher.finish(sampled, state.guide)
            if preview and preview[0].shape == latent.shape:
                preview[0].copy_(latent)  # the custom samplers return it, as their `denoised_output`
        if schedule[-1] > 0 and not state.hopeless:
            self.say(_UNFINISHED)
        elif not state.hopeless:
            # Another key's patch may yet change the latent, and so the last of them has everyone's checked.
            checks.append(partial(self._report, state, outcomes, outermost))
        for check in checks if outermost else ():
            check(latent)
        # As a difference, so that what inpainting keeps is not rounded on its way there and back.
        change = (space.process_out(latent) - space.process_out(sampled)).nan_to_num()
        return (result + change.to(result.device)).to(result.dtype)

    def _begin(
        self, model: Any, source: Tensor, noise: Tensor, sigmas: list[float], mask: Tensor | None
    ) -> _State:
        finisher, device = finisher_for(model, self.vae), model.load_device
        if finisher is None:
            self.say(_NO_MEMORY)
            return _State(source.shape, hopeless=True)
        check_latent(source.shape, finisher.channels)
        painted, direction = _painted(mask, source, device), finisher.direction
        latent = source.to(device, torch.float32)
        if latent.any():  # as in the host, an empty latent is not shifted
            latent = model.get_model_object("latent_format").process_in(latent)
        if problem := shortfall(source.shape, direction.downscale, painted):
            if self._inherited(latent, painted, finisher):
                return _State(source.shape, finisher)
            if self.strict:
                raise GrowError(f"{problem} {_INSTEAD}")
            self.say(Notice("warning", f"{problem} This run adds no mark. {_INSTEAD}"))
            return _State(source.shape, hopeless=True)
        if len(sigmas) < 2 or sigmas[0] < sigmas[-1]:  # unsampling runs the other way, towards noise
            return _State(source.shape, finisher)
        flow = isinstance(model.get_model_object("model_sampling"), CONST)
        run = Run(latent.flatten(1, -3), noise, sigmas, flow, painted, running_origin().prompt or "")
        return _State(source.shape, finisher, Guide(self.key.mark(self.say), direction, self.settings, run))

    def _inherited(self, latent: Tensor, painted: Tensor | None, finisher: Finisher) -> bool:
        """Whether this is a small repair to a picture that has the mark already."""
        if painted is None or shortfall(latent.shape, finisher.direction.downscale):
            return False
        mark = self.key.peek()
        return mark is not None and inherits(latent, painted, mark, finisher)

    @contextmanager
    def _keeping_the_render(self, state: _State) -> Iterator[None]:
        try:
            yield
        except (RuntimeError, MemoryError) as error:
            if not out_of_memory(error):
                raise
            state.hopeless = True
            self.say(_NO_MEMORY)

    def _report(self, state: _State, finished: list[Outcome] | None, last: bool, latent: Tensor) -> None:
        """Says how each picture ended. By now an error would lose a render."""
        assert state.finisher is not None
        mark, outcomes = self.key.mark(self.say), finished if finished and last else []
        if not outcomes:
            with self._keeping_the_render(state):
                outcomes = state.finisher.check(latent, mark)
        for index, outcome in enumerate(outcomes):
            outcome = outcome.with_growth(finished[index].grown) if finished else outcome
            text = self._not_marked(outcome) if outcome.problem else _marked(outcome, mark)
            level: Severity = "warning" if outcome.problem else "ok"
            self.say(Notice(level, numbered(text, index, len(latent)), outcome.margin))
            if not outcome.problem and outcome.picture is not None:
                self._record(outcome.picture, outcome, mark)

    def _record(self, picture: Tensor, outcome: Outcome, mark: Mark) -> None:
        origin = replace(running_origin(), grown=outcome.grown * outcome.margin >= _GROWN)
        try:
            record_picture(
                picture[:3], mark, origin, picture[3] / 255 if len(picture) > 3 else None, outcome.grid
            )
        except GrowError as error:
            self.say(Notice("warning", f"The picture is marked, but is not on your record. {error}"))

    def _not_marked(self, outcome: Outcome) -> str:
        advice = (
            "Raise the strength to 1."
            if self.settings.strength < 1
            else "Put GROW Mark Image after VAE Decode."
        )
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


def _painted(mask: Tensor | None, source: Tensor, device: torch.device) -> Tensor | None:
    """(B, h, w). ComfyUI 0.29 has fitted the mask to the latent by now, and 0.3.76 has not."""
    if mask is None:
        return None
    mask = mask if mask.shape == source.shape else prepare_mask(mask, source.shape, device)
    return mask.to(device, torch.float32).flatten(1, -3).amin(1)


def _marked(outcome: Outcome, mark: Mark) -> str:
    text = f"{marked(outcome.margin, mark)} {outcome.grown:.0%} of it grew in the picture's own detail."
    return f"{text} This is an estimate: connect the VAE to have it checked." if outcome.estimated else text


def _keep_preview(kept: list[Tensor], callback: Any, step: int, x0: Tensor, *rest: Any) -> Any:
    """A copy of each step's preview goes on, so that the finish can be written into the last."""
    kept[:] = [x0.clone()]
    return callback(step, kept[0], *rest)
