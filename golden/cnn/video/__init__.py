"""The model of the video core."""
