"""Image and template files, and the filter that joins them to the network."""
