"""The result store: its columns, schema, metadata, file format and merging."""
