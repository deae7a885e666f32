"""Marking a latent: guidance in the sampling loop, and the finish after it."""
