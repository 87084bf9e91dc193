"""Turn one pass over the genotypes into batches of regions. All per-pass state is here.

`region_stream.RegionStream` is the entry point. The data flow through these modules:

    block_reader -> contig_reader -> contig_pass -> region_grouper or window_grouper -> batching -> events

`contig_joiner` replaces each run of small contigs by a `ContigGroup`, which all these modules treat as one contig.
Worker threads filter the blocks and match them against an immutable `ContigRegionIndex`. Every mutable object
(readers, resolver, trackers, groupers, exclusion log) belongs to the thread that iterates over the events.
"""
