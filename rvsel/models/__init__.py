"""Null models: one class for each family of trait, and the kernels that apply a model to carriers."""
