class Refused(Exception):
    """What was asked cannot be done. The message is one clear sentence for the user."""
