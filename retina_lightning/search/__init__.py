"""Optuna studies and the grasshopper sampler."""
