"""The three kinds of failure. A failure's type says what to do about it."""


class BadRecordError(Exception):
    """This record cannot be read or written: set it aside and go on. The text holds no record values."""


class OutageError(Exception):
    """Something that we depend on is down or refuses for now: say so, wait and try again."""


class SetupError(Exception):
    """A call, a file or a setting is wrong: stop. The text names the place and the mend."""
