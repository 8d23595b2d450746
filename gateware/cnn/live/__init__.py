"""The live core: a thermal model that keeps its grid in block RAM."""
