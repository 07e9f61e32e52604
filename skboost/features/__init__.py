"""The encoding stage: categorical columns as target statistics."""
