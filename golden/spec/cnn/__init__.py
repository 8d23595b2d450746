"""Parameters of the cellular network cores."""
