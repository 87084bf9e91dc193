"""The relatedness of the samples: from kinship files, from a pedigree, or from a search of the genotypes."""
