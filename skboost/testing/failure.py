"""How a check reports."""


class ConformanceError(AssertionError):
    """A plugin broke a rule of the contract.

    Attributes
    ----------
    rule : str
        The rule, as a sentence.
    finding : str
        What the plugin did instead.
    input : str
        The table, gradients and parameters on which it did so.
    """

    def __init__(self, rule: str, finding: str, input: str) -> None:
        super().__init__(rule, finding, input)
        self.rule, self.finding, self.input = rule, finding, input

    def __str__(self) -> str:
        return f"{self.rule}\n  Found: {self.finding}\n  Input: {self.input}"
