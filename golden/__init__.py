"""Golden models: the float and bit-exact references that every core must match."""
