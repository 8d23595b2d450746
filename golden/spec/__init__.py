"""Data shared by models and gateware: number formats, parameters and tables."""
