"""Parameters of the scheduler core, in window mode and in VOQ mode."""
