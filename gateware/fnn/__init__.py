"""The fuzzy neural access selector as a fixed-schedule pipeline."""
