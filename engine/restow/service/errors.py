"""A refusal, as the server raises it and as the client gets it."""

from grpc import StatusCode

from restow.model.errors import RestowError


class ServiceError(RestowError):
    """A refusal, with its gRPC status."""

    def __init__(self, code: StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code

    @property
    def transient(self) -> bool:
        """The service is away or busy, so the same call may work later."""
        return self.code in (
            StatusCode.UNAVAILABLE,
            StatusCode.DEADLINE_EXCEEDED,
            StatusCode.RESOURCE_EXHAUSTED,
            StatusCode.CANCELLED,
        )
