"""The VCF and BCF reader."""
