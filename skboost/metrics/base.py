"""What every metric declares."""


class Metric:
    """A metric."""
