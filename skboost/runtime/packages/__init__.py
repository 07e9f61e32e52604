"""Finding other packages: plugins by their entry points, and optional dependencies."""
