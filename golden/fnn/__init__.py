"""Access selection with a fuzzy neural network: models, training and the scenario."""
