"""A search result. The sandbox imports this too, so it stays light."""


class Hit(dict[str, str]):
    """Has `title`, `url` and `snippet`, as keys and as attributes: models write both."""

    def __getattr__(self, name: str) -> str:
        if name in self:
            return self[name]
        raise AttributeError(f"A hit has title, url and snippet, and no {name}.")
