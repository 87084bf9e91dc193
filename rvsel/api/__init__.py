"""The public calls, which the command line makes too. Each has a module, so that it imports only what it needs."""
