import pytest


@pytest.fixture
def write(tmp_path):
    """Save text, byte for byte, and give its path."""

    def save(text, name="table.txt"):
        path = tmp_path / name
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return path

    return save
