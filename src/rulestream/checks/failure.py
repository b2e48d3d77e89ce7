from rulestream.errors import SetupError


class CheckError(SetupError):
    """This check cannot give results. A run records that, and the other checks go on."""
