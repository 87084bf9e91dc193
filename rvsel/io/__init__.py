"""Bytes and text: decompression, indexes, buffers and delimiters. Nothing here knows a genotype or trait format."""
