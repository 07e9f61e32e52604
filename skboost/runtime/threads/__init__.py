"""The pool of threads, and the queue by which compiled code shares work among them."""
