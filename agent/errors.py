"""Why a pass cannot go on. Each text tells an operator what to do, and quotes nobody."""


class RunTimedOut(Exception):
    def __init__(self) -> None:
        super().__init__("the run exceeded RUN_TIMEOUT_SECONDS")


class ModelFailed(Exception):
    def __init__(self, message: str, error_type: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.error_type = error_type
        self.retry_after = retry_after
        """The least wait before another try, or None if another would fail as well."""


class Unreachable(Exception):
    """A tool's server cannot be used, and nothing was sent to it."""


class Interrupted(BaseException):
    """The process is stopping. Like a cancellation, it is no fault of what it cuts short."""
