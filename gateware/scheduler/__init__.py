"""The Hopfield scheduler arrays, and iSLIP to compare them with."""
