class GateError(Exception):
    """The gate gave no allowance, so this try did not call the tool."""


class Refused(GateError):
    """The policy or a reviewer said no, nobody answered in time, or the key is another call's."""


class AlreadyCalled(GateError):
    """An earlier try with this key claimed the call, and the gate has no value to return."""


class NothingDone(Exception):
    """For a tool to raise when it certainly had no effect. Any other error leaves that in doubt."""
