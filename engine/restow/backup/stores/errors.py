"""What goes wrong with a store, in terms that callers can branch on."""

from restow.model.errors import RestowError


class NotFound(RestowError):
    """There is no such backup or location, or the schedule has no usable backup."""


class StoreUnavailable(RestowError):
    """The store did not answer, or refused the request. It may work later."""
