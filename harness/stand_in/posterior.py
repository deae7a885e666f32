"""The exact denoiser for latents drawn from a Gaussian around one picture's. Needs no ComfyUI."""


def posterior_mean(x, sigma, centre, spread, flow=False):
    """E[x0 | x] for x0 ~ N(centre, spread²) and x = alpha x0 + sigma noise; alpha is 1 - sigma in a flow.

    At zero spread this is `centre` whatever x is, so it undoes all guidance but the last step's.
    """
    alpha = 1 - sigma if flow else 1
    gain = alpha * spread**2 / ((alpha * spread) ** 2 + sigma**2)
    return centre + gain * (x - alpha * centre)
