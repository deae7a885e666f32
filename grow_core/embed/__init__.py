"""Marking: the DCT loss, the perceptual mask, and the ways into a picture and a latent."""
