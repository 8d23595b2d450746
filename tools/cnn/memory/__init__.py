"""The memory variant of the `cnn` core."""
