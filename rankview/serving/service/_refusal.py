"""How the service says no."""


class Refusal(Exception):
    """A request that gets an error, with its HTTP status and a message for the client."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
