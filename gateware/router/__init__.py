"""The router core."""
