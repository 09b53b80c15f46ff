class ToolError(Exception):
    """A tool could not do its job. The message names the cause and says what to do next."""
