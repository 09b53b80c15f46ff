class Refused(Exception):
    """What was asked cannot be done. The message is one clear sentence for the user."""


class OverQuota(Refused):
    """The same request may succeed later."""
