"""Pictures as signals: resampling, whitening, projection, geometry and the small networks."""
