"""The command line, file readers, plots, and the drivers of outside programs."""
