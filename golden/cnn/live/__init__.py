"""The model of the live core, and how a heat problem becomes one."""
