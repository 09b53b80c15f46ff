import agent.__main__  # noqa: F401 (makes the checkout's packages importable)
