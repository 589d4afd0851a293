"""Every error that a user can be told of, and the problem document that tells them."""

from typing import Any, ClassVar


class EvenhandError(Exception):
    """Its message is the problem's `detail`: what is at fault, and how to mend it."""

    status: ClassVar[int] = 500
    title: ClassVar[str] = "Internal error"

    @staticmethod
    def from_problem(problem: dict[str, Any]) -> "EvenhandError":
        by_title = {error.title: error for error in EvenhandError.__subclasses__()}
        return by_title.get(problem["title"], EvenhandError)(problem["detail"])

    def problem(self) -> dict[str, Any]:
        """The error as an RFC 9457 problem document."""
        return {
            "type": "urn:evenhand:" + self.title.lower().replace(" ", "-"),
            "title": self.title,
            "status": self.status,
            "detail": str(self),
        }


class InvalidInput(EvenhandError, ValueError):
    """A file, spec or plan that cannot be used as it is."""

    status = 422
    title = "Invalid input"


class ComputationFailed(EvenhandError):
    """The input was well formed, but no sound answer came of it."""

    status = 422
    title = "Computation failed"


class TooLarge(EvenhandError):
    status = 413
    title = "Limit exceeded"


class TooManyJobs(EvenhandError):
    status = 429
    title = "Too many jobs"


class Unauthorized(EvenhandError):
    status = 401
    title = "Unauthorized"


class Forbidden(EvenhandError):
    status = 403
    title = "Forbidden"


class NotFound(EvenhandError):
    status = 404
    title = "Not found"


class Conflict(EvenhandError):
    status = 409
    title = "Conflict"


class Unavailable(EvenhandError):
    status = 503
    title = "Unavailable"


class OutOfSpace(EvenhandError):
    status = 507
    title = "Out of space"


def describe_faults(faults: Any, *, most: int = 5) -> str:
    """Pydantic's list of errors as sentences that each begin with the field at fault."""
    sentences = []
    for fault in faults[:most]:
        field = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in fault["loc"])
        message = fault["msg"].removeprefix("Value error, ").rstrip(".")
        if fault["type"] == "extra_forbidden":
            message = "there is no such field"
        sentences.append(f"{field.removeprefix('.')}: {message}." if field else f"{message}.")
    if len(faults) > most:
        sentences.append(f"And {len(faults) - most} more.")
    return " ".join(sentences)


def listing(values: Any, *, most: int = 12) -> str:
    """Values quoted for a message, cut short if there are many."""
    values = list(values)
    shown = ", ".join(repr(v[:80] if isinstance(v, str) else v) for v in values[:most])
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"
