"""Posterior inclusion probabilities under a spike-and-slab model."""
