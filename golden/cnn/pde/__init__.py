"""Heat and Poisson problems, and the algorithms that solve them on the array."""
