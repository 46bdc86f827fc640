"""The input layer: every verb takes its data through here.

Each expression reader returns a `Matrix`, the values as given. `load` matches that to the samples
and stacks lazy `Rows` on it, so one code cleans a DataFrame and a file larger than memory.
Every delimited format goes through `tables`. Only NumPy and pandas are imported up front.
"""

from mstknn.io.annotation import Annotation, read_annotation
from mstknn.io.arrays import to_host
from mstknn.io.dataset import Dataset, load
from mstknn.io.genesets import GeneSets, Ontology, read_gene_sets, read_ontology
from mstknn.io.messages import check_overlap
from mstknn.io.networks import read_network
from mstknn.io.results import read_results
from mstknn.io.rows import Rows, as_rows
from mstknn.io.sources import reading_bytes, source_file
from mstknn.io.study import Study, read_study

__all__ = [
    "Annotation",
    "Dataset",
    "GeneSets",
    "Ontology",
    "Rows",
    "Study",
    "as_rows",
    "check_overlap",
    "load",
    "read_annotation",
    "read_gene_sets",
    "read_network",
    "read_ontology",
    "read_results",
    "read_study",
    "reading_bytes",
    "source_file",
    "to_host",
]
