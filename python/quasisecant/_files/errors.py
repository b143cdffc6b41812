"""The errors whose kind a caller acts on."""


class UsageError(ValueError):
    """Options that cannot work together, whatever the data holds."""


class SeveralErrors(ValueError):
    """Its message has a line for each."""


class ReadError(ValueError):
    """A file that some reading option might mend. Its cause is kept apart from that advice."""

    def __init__(self, cause: str, advice: str = "") -> None:
        super().__init__(f"{cause}. {advice}" if advice else cause)
        self.cause, self.advice = cause, advice
