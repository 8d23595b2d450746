"""The video variant of the `cnn` core, and its C driver."""
