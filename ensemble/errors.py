"""What ensembles raise."""


class RefusedError(ValueError):
    """The run cannot start as asked, and nothing was changed; the message names the cause and the remedy."""


class RunError(RuntimeError):
    """The run stopped. Finished chunks are safe, and the same command resumes."""
