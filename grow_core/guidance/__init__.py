"""The paper's method: growth during sampling, and the finish through the VAE."""
