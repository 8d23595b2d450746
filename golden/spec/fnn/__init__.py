"""What describes access selection: the rulebook, the scenario and the core."""
