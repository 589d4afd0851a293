"""Structured logs on standard error. They hold no keys and no cell values."""

import faulthandler
import logging
import os
import sys
import threading
import traceback
import warnings

import structlog

log: structlog.typing.FilteringBoundLogger = structlog.get_logger()

# These libraries never see a table, so their messages are safe to keep.
_PLUMBING = ("billiard", "celery", "kombu", "uvicorn")


class _LibraryLogs(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and record.exc_info[1]:
            log_fault("library fault", record.exc_info[1], logger=record.name)
        elif record.name.startswith(_PLUMBING):
            log.warning(record.getMessage().partition("\n")[0], logger=record.name)
        else:
            log.warning("library message", at=f"{record.pathname}:{record.lineno}")


def _log_warning(_: object, category: type[Warning], filename: str, line: int, *__: object) -> None:
    log.warning("library warning", category=category.__name__, at=f"{filename}:{line}")


def mute_native_output() -> None:
    """Keep standard error for Python alone: a native panic may quote a cell. Call it first."""
    descriptor = sys.stderr.fileno()
    sys.stderr = os.fdopen(os.dup(descriptor), "w", buffering=1, errors="backslashreplace")
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    faulthandler.enable(sys.stderr)


def configure_logs() -> None:
    """Lines for people on a terminal, JSON anywhere else."""
    renderer = (
        structlog.dev.ConsoleRenderer()
        if sys.stderr.isatty()
        else structlog.processors.JSONRenderer()
    )
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            renderer,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    # Python's own ways to report trouble all print its message.
    logging.basicConfig(level=logging.WARNING, handlers=[_LibraryLogs()], force=True)
    warnings.showwarning = _log_warning  # type: ignore[assignment]
    sys.excepthook = lambda _, error, __: log_fault("process failed", error)
    threading.excepthook = lambda it: log_fault("thread failed", it.exc_value or it.exc_type())


def log_fault(event: str, error: BaseException, **context: object) -> None:
    """Log an error's type and place. Its message stays out, since it may quote a cell."""
    frames = traceback.extract_tb(error.__traceback__)
    places = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames[-12:]]
    if isinstance(error, ImportError):
        context["message"] = str(error)
    log.error(event, error=type(error).__name__, at=places, **context)
