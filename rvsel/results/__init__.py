"""A finished run as users see it: its tables, its run file and its closing summary."""
