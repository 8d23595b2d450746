"""Frames for the switch, and the rules that its output must follow."""
