"""The BGEN reader."""
