import pytest

from mstknn.engine import chunks
from mstknn.engine.graph import plan


@pytest.fixture
def shrink(monkeypatch):
    """Sets blocks and chunks so small that tiny inputs cross every boundary."""

    def apply(block_nodes, chunk_bytes=2048):
        monkeypatch.setattr(plan, "MAX_BLOCK_NODES", block_nodes)
        monkeypatch.setattr(chunks, "CHUNK_BYTES", chunk_bytes)

    return apply
