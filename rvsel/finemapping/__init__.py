"""The joint model of a locus, from stored statistics. docs/probabilities.md describes it.

A *linked* variant is a lead of the stepwise search, or in linkage disequilibrium (LD) with one. Linked variants compete
across the whole locus, in `sampler.py`. A region's other variants are fitted within it, given the leads. The two levels
share the region's architecture: its causal fraction, effect size and direction.
"""
