"""Commands, files and plots of the cellular network."""
