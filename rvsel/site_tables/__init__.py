"""Files of values by variant, such as scores and reference frequencies: delimited tables, and VCFs of sites."""

from rvsel.site_tables.features import check_feature_file, read_features

__all__ = ["check_feature_file", "read_features"]
