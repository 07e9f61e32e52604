"""Tables that are read in batches: an Arrow dataset or a polars lazy frame."""
