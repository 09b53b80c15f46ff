"""The entry point of a Hugging Face Space, and of `python app.py`."""

from agent.__main__ import main

if __name__ == "__main__":
    main(["serve"])
