"""The cellular network as a streaming pipeline."""
