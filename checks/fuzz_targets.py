"""For each target of `fuzz.py`: small valid files and the call that reads each."""

import gzip
import io
import logging
import shutil
import tarfile
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import mstknn
from mstknn._support.resources import format_bytes, parse_bytes
from mstknn.compare.labelling import Source, read_labels
from mstknn.genes.lists import GeneList, own_list
from mstknn.io import (
    GeneSets,
    load,
    read_annotation,
    read_gene_sets,
    read_network,
    read_ontology,
    read_results,
)
from mstknn.io.expression.opening import read_distances
from mstknn.io.knowledge.genelists import read_ids
from mstknn.io.knowledge.mirna import read_mirna
from mstknn.io.knowledge.pathways import read_pathways
from mstknn.io.text.lists import list_text
from mstknn.signatures.model import Model
from mstknn.validation.matching import RowFinder, read_pairs

logging.disable()  # The readers' notes are of no use here.


def tsv(rows: str) -> str:
    """Spaces become tabs, and bars end lines."""
    return rows.replace(" ", "\t").replace("|", "\n") + "\n"


MATRIX = tsv("id s1 s2 s3 s4|A 1.5 2 3 4|B 4 1 2.5 8|C 7 9 1 2")
SAMPLES = tsv("sample age group|s1 61 control|s2 70.5 AD|s3 82 AD|s4 55 control")
GEO = """!Series_title\t"A study"
!Series_supplementary_file\t"counts.gz"
!Sample_title\t"a"\t"b"\t"c"\t"d"
!Sample_geo_accession\t"s1"\t"s2"\t"s3"\t"s4"
!Sample_characteristics_ch1\t"age: 1"\t"age: 5"\t"age: 3"\t"male"
"""
SOFT = "^DATASET = GDS1\n^SUBSET = 1\n!subset_description = old\n!subset_sample_id = s1,s2\n"
DESCRIBED = tsv("ID_REF IDENTIFIER s1 s2 s3|1_at A 1 2 3|2_at B 4 1 2.5")
PLATFORM = tsv("ID Symbol GeneID SPOT_ID|A TP53///TTN 7157///7273 |B APP 351 |C --- --- control")
PLATFORM_TABLE = f"!platform_table_begin\n{PLATFORM}!platform_table_end"
KGML = """<?xml version="1.0"?><!DOCTYPE pathway SYSTEM "KGML.dtd">
<pathway name="path:hsa1" org="hsa" title="A map">
<entry id="1" name="hsa:1 hsa:2" type="gene"><graphics name="A, B..."/></entry>
<entry id="2" name="cpd:C1" type="compound"/>
<entry id="3" type="group"><component id="1"/></entry>
<relation entry1="3" entry2="2" type="PPrel"><subtype name="activation"/></relation>
<reaction id="1" type="reversible"><substrate id="2"/><product id="2"/></reaction>
</pathway>"""
OBO = "[Term]\nid: GO:1\nname: a\n\n[Term]\nid: GO:2\nalt_id: GO:3\nis_a: GO:1 ! a\n"
BIOGRID = (
    "#Official Symbol Interactor A\tOfficial Symbol Interactor B\tExperimental System Type\t"
    "Organism Interactor A\tOrganism Interactor B\tScore\n"
) + tsv("A B physical 9606 9606 -|B C genetic 9606 9606 0.5")
SAVED = {
    "module-members.tsv": tsv("module kme id|0 0.9 A|0 -0.8 B|0 0.7 C|0 0.5 D|0 0.6 E|-1 0 F"),
    "modules.json": '{"format": 1, "choosers": {"chosen with samples": ["a"], "fingerprints": []}}',
}
MODEL = Model(
    classes=["no", "AD"],
    transform="log2",
    pseudocount=1,
    features=["A", "B"],
    intercept=0.5,
    weights=[1, -2],
    means=[3, 4],
    spreads=[1, 2],
    samples=["s1"],
)

FRAME, TABLE = (pd.read_table(io.StringIO(text), index_col=0) for text in (MATRIX, SAMPLES))
COHORT = pd.DataFrame(np.random.default_rng(0).normal(8, 1, (8, 10)), [*"ABCDEFGH"])
NUMBERED = FRAME.set_axis(["1", "2", "3", "4"], axis=1)
NODES, FINDER = Source(load(FRAME), ("difference",)), RowFinder(load(FRAME))
PROBES = read_annotation(pd.DataFrame({"probe": ["A", "B"], "symbol": ["TP53", "APP"]}))
GENES = GeneList("a list", ["A"], ["A", "B"], PROBES, ["A caution."], ["s1"], "age")
SETS = GeneSets({"GO:2": frozenset("AB"), "b (GO:3)": frozenset("C")}, {}, "the sets")


def npy(array: np.ndarray) -> bytes:
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


def zipped(text: str) -> bytes:
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("a.xml"), text, zipfile.ZIP_DEFLATED)
    return stream.getvalue()


def tarred(text: str) -> bytes:
    entry = tarfile.TarInfo("é.xml")  # The accent brings an extended header, which has no checksum.
    entry.size = len(text)
    return entry.tobuf() + text.encode().ljust(1024, b"\0")


def matrix(path: Path) -> object:
    return load(path, TABLE, markers="age,group", missing="impute", top=2)


def samples(path: Path) -> object:
    return load(FRAME, path, markers="age,group")


def ontology(path: Path) -> object:
    return read_ontology(path).propagate(SETS)


def gene_sets(path: Path) -> object:
    sets = read_gene_sets(path)
    return dict(sets.genes), sets.members


def pairs(path: Path) -> object:
    found = read_pairs(path, None, "age")[0][["name", "left", "op", "right"]]
    return [FINDER.recipe(*row) for row in found.to_numpy()]


def labels(path: Path) -> object:
    return read_labels(path, NODES, path.name)


def option(name: str, path: Path) -> object:
    text: Any = path.read_text(errors="surrogateescape")  # As Python decodes a command line.
    if name == "memory":
        return format_bytes(parse_bytes(text))
    return load(FRAME, TABLE, scale="linear", **{name: text})


def annotation(path: Path) -> object:
    return load(FRAME, annotation=path)


def saved_modules(path: Path) -> object:
    """Validates a folder of the saved files, in which this one takes the place of its seed."""
    (folder := Path("saved")).mkdir(exist_ok=True)
    for name, text in SAVED.items():
        (folder / name).write_text(text)
    shutil.copy(path, folder)
    return mstknn.markers.validate(folder, COHORT, scale="log2", permutations=2, progress=False)


TARGETS: dict[str, dict[str, tuple[Callable[[Path], object], str | bytes]]] = {
    "matrix": {
        "plain.tsv": (matrix, MATRIX),
        "turned.txt": (matrix, "A B C\ns1 1 2 3\ns2 4 1 NA\ns3 7 9 1\ns4 2 2 5\n"),
        "excel.csv": (load, 'Title;;\n\nNo;Gene;a;b;c\n1;"A";1,5;2;3\n2;B;4;1;2\n3;Total;5;3;5\n'),
        "limits.csv": (load, "id,a,b,c,d\nClass,x,y,x,y\nA,<LOD,2,3,4\nB,4,1,>9,8\n"),
        "r.csv": (load, '"","ID","Length","a","b","c"\n"1",7,90,1,2,3\n"2",9,80,4,1,2.5\n'),
    },
    "samples": {
        "plain.tsv": (samples, SAMPLES),
        "qiime.tsv": (samples, "#" + SAMPLES.replace("\n", "\n#q2:types\tnumeric\tx\n", 1)),
        "numbered.csv": (
            partial(load, NUMBERED, markers="age"),
            "No,patient,age\n1,4,61\n2,3,NA\n3,2,82\n4,1,55\n",
        ),
    },
    "gct": {
        "1.2.gct": (load, "#1.2\n2\t3\n" + DESCRIBED),
        "1.3.gct": (load, tsv("#1.3|2 3 1 1|id gene a b c|age na 1 5 3|1 A 1 2 3|2 B 4 1 2")),
        "classes.cls": (partial(load, FRAME, markers="class"), "4 2 1\n# no AD\n0 1 1 0\n"),
        "numeric.cls": (partial(load, FRAME), "#numeric\n#age\n1 5 3.5 2\n"),
    },
    "geo": {
        "series.txt": (load, f"{GEO}!series_matrix_table_begin\n{MATRIX}!series_matrix_table_end"),
        "gds.soft": (load, f"{SOFT}!dataset_table_begin\n{DESCRIBED}!dataset_table_end\n"),
    },
    "npy": {
        "rows.npy": (load, npy(np.eye(3, dtype="f4"))),
        "columns.npy": (load, npy(np.arange(12, dtype=">i2").reshape(3, 4).T)),
    },
    "annotation": {
        "gpl.annot": (annotation, f"#ID = \n{PLATFORM_TABLE}"),
        "affymetrix.csv": (annotation, "ID,gene_assignment\nA,N1 // APP // a // 1q // 351\nB,-\n"),
        "bare.tsv": (annotation, tsv("A TP53|B APP")),
        "hgnc.tsv": (annotation, tsv("HGNC_ID symbol prev_symbol ensembl_gene_id|H:1 A Z ENSG1")),
        "family.soft": (
            annotation,
            "".join(f"\n^PLATFORM = {name}\n{PLATFORM_TABLE}" for name in ("GPL1", "GPL2")),
        ),
    },
    "genesets": {
        "sets.gmt": (gene_sets, tsv('one about A B,1.0|# note|"two"  B C ')),
        "go.gaf": (gene_sets, tsv("!gaf-version:|U P1 A NOT GO:1 r e  P n s p t d b|" + "a " * 15)),
        "terms.tsv": (gene_sets, tsv("symbol go_id qualifier|A GO:1 enables|B GO:2 NOT")),
        "parents.tsv": (ontology, tsv("child parent relation|GO:2 GO:1 is_a|GO:3 GO:2 part_of")),
        "names.tsv": (lambda path: read_ontology(path, path), tsv("child parent|GO:2 GO:1")),
        "go.obo": (ontology, OBO),
    },
    "networks": {
        "edges.sif": (read_network, "A pp B C\nD\nB pd C\n"),
        "bare.csv": (read_network, "A,B,0.5\nB,C,1\n"),
        "string.txt": (read_network, "protein1 protein2 combined_score\n9.A 9.B 900\n9.B 9.C 4\n"),
        "biogrid.txt": (partial(read_network, species="human"), BIOGRID),
        "numbered.csv": (read_network, '"","V1","V2"\n"1","A","B"\n"3","B","C"\n'),
    },
    "lists": {
        "deseq.csv": (read_results, '"",log2FoldChange,padj,symbol\n1,-1.5,1e-9,A\n2,2,NA,B\n'),
        "features.txt": (lambda p: load(FRAME, features=p), '# chosen with samples: ["s"]\nA\n"B"'),
        "rows.txt": (lambda path: load(np.eye(3), features=path), "0\nrow2\n"),
        "genes.txt": (read_ids, "My genes\ngene\nA\nB\n"),
        "escaped.txt": (read_ids, list_text(["gene", "=A", 'B"\n'], {"chosen": ["s"]})),
        "ours.txt": (own_list, GENES.text()),
        "utf16.txt": (read_ids, "gene\r\nA\r\né\r\n".encode("utf-16")),
        "seurat.csv": (
            partial(read_results, header_row=2, where=["cluster=1", "p_val<0.5"]),
            "Markers\n,p_val,avg_log2FC,cluster,gene\nA,0.1,1,0,A\nA.1,0.2,-1,1,A\n",
        ),
        "genes.csv": (read_ids, "No,symbol,p\n1,A,0.1\n2,B,0.2\n"),
    },
    "kgml": {
        "map.xml": (read_pathways, KGML),
        "map.xml.gz": (read_pathways, gzip.compress(KGML.encode(), mtime=0)),
        "maps.zip": (read_pathways, zipped(KGML)),
        "maps.tar": (read_pathways, tarred(KGML)),
    },
    "signed": {
        "edges.tsv": (read_pathways, tsv("source target sign pathway|A B -1 p|B C activation q")),
        "edges.sif": (read_pathways, "A -> B\nB inhibits C\n"),
        "targets.csv": (read_mirna, "miRNA,target,entrez,Support Type\nhsa-miR-1,A,7.0,Weak\n"),
        "transmir.tsv": (read_mirna, tsv("A hsa-mir-1 1 2 Activation|B hsa-let-7a 1 2 Repression")),
    },
    "tables": {
        "distances.csv": (read_distances, ",A,B,C\nA,0,,\nB,1.5,0,\nC,2,3,0\n"),
        "labels.tsv": (labels, tsv("name cluster|A 1|b 1.0|C -1|A-B x")),
        "bare.csv": (labels, "A-B;1,0\nB;2,5\nC;1\n"),
        "hits.tsv": (
            pairs,
            tsv("name marker rho left op right|A-B age 0.9 A difference B|C age -1"),
        ),
        "pairs.txt": (pairs, "pair\nA/B\nX.C\n"),
    },
    "modules": {name: (saved_modules, text) for name, text in SAVED.items()},
    "settings": {
        "model.json": (Model.read, MODEL.text()),
        "memory": (partial(option, "memory"), "1.5 GiB"),
        "where": (partial(option, "where"), "age != 61"),
        "jsd": (partial(option, "jsd"), "sample=s1"),
        "markers": (partial(option, "markers"), "age,group"),
    },
}
