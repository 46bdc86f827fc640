"""What is compared: the nodes of a matrix or of a finished store."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from mstknn.clustering.run import Run
from mstknn.engine.chunks import chunks
from mstknn.engine.graph.plan import check_disk
from mstknn.engine.nodes.names import Names
from mstknn.engine.nodes.ratios import check_ratios
from mstknn.engine.nodes.source import Nodes
from mstknn.io import Annotation
from mstknn.io.text.cells import folded
from mstknn.study.study import Study


@dataclass(frozen=True)
class Source:
    name: str
    nodes: Nodes
    names: Names
    row_ids: list[str]  # The base rows' names without an annotation, where those are known.
    store: Path | None = None
    annotation: Annotation | None = None

    @classmethod
    def of_run(cls, run: Run) -> "Source":
        name, path = run.parameters["source"], run.path.resolve()
        return cls(name, run.nodes, run.node_names, run.row_ids, path, run.annotation)

    @classmethod
    def of_dataset(cls, dataset: Study, ops: tuple[str, ...]) -> "Source":
        nodes = Nodes(dataset.rows, dataset.markers.to_numpy(float).T, ops)
        check_ratios(dataset, ops)
        named = dataset.feature_names
        features = dataset.input_rows() if named is None else np.array(named, object)
        names = Names(nodes.numbering, features, list(dataset.markers.columns))
        return cls(
            dataset.source, nodes, names, dataset.feature_ids or [], None, dataset.annotation
        )

    def has_rows_of(self, names: Names) -> bool:
        return np.array_equal(names.features, self.names.features)

    def is_name(self, text: str) -> bool:
        try:
            return folded(text) in self.rows_by_folded_name or self.names.find(text) >= 0
        except ValueError:
            return False

    @cached_property
    def rows_by_folded_name(self) -> dict[str, int]:
        shown = self.names.of(np.arange(self.nodes.numbering.base_rows))
        return {
            folded(name): row for names in (shown, self.row_ids) for row, name in enumerate(names)
        }

    def share(self, folder: Path) -> dict[str, Any]:
        """Put the nodes where a child process can read them, and say where."""
        if self.store is not None:
            return {"store": str(self.store)}
        base, path = self.nodes.base, folder / "rows.npy"
        check_disk([(folder, 8 * base.shape[0] * base.shape[1])])
        with path.open("wb") as file:
            shape = tuple(map(int, base.shape))
            header = {"descr": "<f8", "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)
            for span in chunks(base.shape[0], 8 * base.shape[1]):
                block = base.read(span.start, span.stop).astype("<f8")
                # A transform's NaN would be read as a gap, and its row dropped. An infinite row
                # keeps its id, and is left out with its pairs just the same.
                block[np.isnan(block).any(axis=1)] = np.inf
                file.write(block.tobytes())
        markers = self.nodes.markers.tolist()
        return {"rows": str(path), "markers": markers, "ops": self.nodes.numbering.ops}
