"""Growing a tree: which nodes to split, which rows they hold, and the driver."""
