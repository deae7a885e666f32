"""The paper's method: growth during sampling, and the finish through the VAE."""

from .estimate import EstimateFinisher
from .finish import Finisher, Outcome, VaeFinisher
from .growth import Guide, Run, Settings
from .preflight import check_latent, inherits, shortfall
from .profile import INSTEAD, Profile, profile_vae

__all__ = [
    "INSTEAD",
    "EstimateFinisher",
    "Finisher",
    "Guide",
    "Outcome",
    "Profile",
    "Run",
    "Settings",
    "VaeFinisher",
    "check_latent",
    "inherits",
    "profile_vae",
    "shortfall",
]
