"""The RBF delay predictor: training, forecasts, baselines and the bit-exact model."""
