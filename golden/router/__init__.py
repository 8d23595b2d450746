"""Routes and multicast trees learned from probes, and the references that judge them."""
