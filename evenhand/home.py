"""The places that the server and the client both know, cheap enough for either to import."""

from pathlib import Path

from platformdirs import user_data_path

KEY_FILE = "api-key"


def default_data_dir() -> Path:
    return user_data_path("evenhand", appauthor=False)
