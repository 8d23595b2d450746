"""Cell schedulers, and the slot-level switch that measures them."""
