"""Models of the cellular network, and the solvers that drive it."""
