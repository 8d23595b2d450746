"""Whole jobs from memory: their programs, the model that runs them, and the host's part."""
