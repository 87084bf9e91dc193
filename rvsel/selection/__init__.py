"""Select variants within one region, from its score statistics. Nothing here knows files, options or threads."""
