"""The HTML report on a finished run: one page that works offline."""
