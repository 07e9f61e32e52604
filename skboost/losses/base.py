"""What every loss declares."""


class Loss:
    """A loss."""
