"""The three kinds of failure: one sets a record aside, one waits, and one stops."""


class BadRecordError(Exception):
    """This record cannot be read or written: set it aside and go on. The text holds no record values."""


class OutageError(Exception):
    """Something that we depend on is down or refuses for now: say so, wait and try again."""


class SetupError(Exception):
    """The user has to mend the command, a file or the settings: stop. The text names the place and the mend."""
