"""The live variant of the `cnn` core, and its C driver."""
