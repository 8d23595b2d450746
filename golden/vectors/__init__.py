"""Reference vectors of the presets, and the quantised models behind them."""
