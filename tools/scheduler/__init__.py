"""The `scheduler` core and the `traffic` command."""
