"""KGML, signed edge lists and miRNA tables."""

import gzip
import socket
import tarfile
import zipfile

import pandas as pd
import pytest

from mstknn import InputError
from mstknn.io.knowledge import pathways
from mstknn.io.knowledge.mirna import is_mirna, read_mirna
from mstknn.io.knowledge.pathways import read_pathways
from mstknn.io.text import files

BODY = """
<entry id="1" name="hsa:10 hsa:11" type="gene"><graphics name="AAA, A1, A2..."/></entry>
<entry id="2" name="hsa:20" type="gene"><graphics name="BBB..."/></entry>
<entry id="3" name="hsa:30" type="gene"/>
<entry id="4" name="undefined" type="group"><component id="2"/><component id="5"/></entry>
<entry id="5" name="undefined" type="group"><component id="3"/><component id="4"/></entry>
<entry id="6" name="cpd:C1" type="compound"/><entry id="7" name="gl:G2" type="compound"/>
<entry id="8" name="path:hsa00020" type="map"/><entry id="9" name="ko:K1" type="ortholog"/>
<entry id="10" name="hsa:99" type="gene"/>
<relation entry1="1" entry2="4" type="PPrel"><subtype name="activation"/></relation>
<relation entry1="2" entry2="4" type="PPrel">
  <subtype name="indirect"/><subtype name="inhibition"/></relation>
<relation entry1="3" entry2="2" type="PPrel"/>
<relation entry1="3" entry2="8" type="maplink"><subtype name="compound"/></relation>
<relation entry1="9" entry2="1" type="PPrel"><subtype name="activation"/></relation>
<reaction id="2" type="irreversible"><substrate id="6"/><product id="7"/></reaction>
<reaction id="3" type="reversible"><substrate id="6"/><product id="7"/></reaction>
"""


def kegg_map(body=BODY, doctype="", name="hsa00010"):
    about = f'name="path:{name}" org="{name[:3]}" title="A &amp; B"'
    return f'<?xml version="1.0"?>{doctype}<pathway {about}>{body}</pathway>'


def written(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


def test_kgml_expands_entries_groups_and_reactions(tmp_path):
    (pathway,) = read_pathways(written(tmp_path, "a.xml", kegg_map()))
    assert (pathway.id, pathway.title, pathway.organism) == ("hsa00010", "A & B", "hsa")
    assert pathway.nodes == {"10", "11", "20", "30", "99", "cpd:C1", "gl:G2"}
    assert pathway.names == {"10": "AAA", "20": "BBB"}
    reactions = [("cpd:C1", "20"), ("20", "gl:G2"), ("cpd:C1", "30"), ("30", "gl:G2")]
    assert pathway.edges == {
        *((a, b, "activation") for a in ("10", "11") for b in ("20", "30")),
        *(("20", "30", subtype) for subtype in ("indirect effect", "inhibition")),
        ("30", "20", "unknown"),
        *((*ends, "reaction") for ends in [*reactions, ("gl:G2", "30"), ("30", "cpd:C1")]),
    }


@pytest.mark.parametrize("name", ["m.zip", "m.tar", "m.tgz", "m.tar.xz", "m.TAR.BZ2"])
def test_an_archive_reads_as_its_folder_and_nothing_is_extracted(tmp_path, name):
    (folder := tmp_path / "maps").mkdir()
    written(folder, "a.xml", kegg_map())
    written(folder, "b.KGML", kegg_map(name="hsa00020"))
    written(folder, "._a.xml", "what macOS adds")
    written(folder, "README", "no map")
    packing = {"tgz": "gz", "xz": "xz", "bz2": "bz2"}.get(name.lower().rpartition(".")[2], "")
    is_zip = name.endswith("zip")
    with (zipfile.ZipFile if is_zip else tarfile.open)(
        tmp_path / name, "w" if is_zip else f"w:{packing}"
    ) as archive:
        for file in folder.iterdir():
            (archive.write if is_zip else archive.add)(file, f"inner/{file.name}")
    before = set(tmp_path.rglob("*"))
    assert len(expected := read_pathways(folder)) == 2
    assert read_pathways(tmp_path / name) == expected
    assert set(tmp_path.rglob("*")) == before


def test_the_dtd_is_never_fetched(tmp_path):
    local = written(tmp_path, "kgml.dtd", '<!ATTLIST entry type CDATA "gene">')
    body = '<entry id="1" name="hsa:1"/>'  # A gene, if that DTD were read.
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        for address in f"http://127.0.0.1:{server.getsockname()[1]}/kgml.dtd", local.as_uri():
            text = kegg_map(body, f'<!DOCTYPE pathway SYSTEM "{address}">')
            assert not read_pathways(written(tmp_path, "a.xml", text))[0].nodes
        with pytest.raises(BlockingIOError):
            server.accept()


def test_entities_are_refused(tmp_path):
    bomb = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    local = written(tmp_path, "private.txt", "text").as_uri()
    for declared in f'<!ENTITY e0 "x">{bomb}', f'<!ENTITY e9 SYSTEM "{local}">':
        text = kegg_map("&e9;", f"<!DOCTYPE pathway [{declared}]>")
        with pytest.raises(InputError, match=r"a\.xml declares entities"):
            read_pathways(written(tmp_path, "a.xml", text))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.xml", kegg_map()[:-20], r"a\.xml is broken XML .*line \d+"),
        ("a.xml", "", "broken XML"),
        ("a.xml", '<?xml version="1.0" encoding="nope"?><pathway/>', "broken XML"),
        ("a.xml", "<html><body>Forbidden</body></html>", "not KGML"),
        ("a.xml", "<pathway/>", "has no name"),
        ("a.xml", kegg_map('<relation entry1="1" entry2="2"/>'), "entry with id 1"),
        ("a.txt", kegg_map(), "looks like XML"),
        ("a.zip", "no archive", "cannot be read"),
        ("a.tar.gz", "no archive", "cannot be read"),
        ("a.tsv", "A\tB\nB\tC\n", "source, target and sign"),
        ("a.csv", "target,sign,pathway\nA,1,x\nB,-1,x\n", "no column of sources"),
        ("a.csv", ",a,b\n0,7157,4193\n1,4193,472\n", "source, target and sign"),
        ("a.tsv", "source\ttarget\nA\tB\n", "no column of signs"),
        ("a.tsv", "source\ttarget\tsign\nA\tB\t1\nB\tC\tmaybe\n", "row of B: 'maybe' is no sign"),
        ("a.tsv", "A\tB\tactivatse\nB\tC\tinhibits\n", "row of A: 'activatse' is no sign"),
        ("a.tsv", "source\ttarget\tsign\nA\tA\t1\n", "holds no edges"),
    ],
)
def test_bad_files_are_named(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        read_pathways(written(tmp_path, name, text))


@pytest.mark.parametrize(
    ("module", "limit", "message"),
    [
        (files, "MAX_FILE_BYTES", "unpacks to more than"),
        (files, "MAX_TOTAL_BYTES", "holds more than"),
        (files, "MAX_FILES", "holds more than"),
        (pathways, "MAX_EDGES", "expand to more than"),
    ],
)
def test_limits(tmp_path, monkeypatch, module, limit, message):
    for name in "ab":
        (tmp_path / f"{name}.xml.gz").write_bytes(gzip.compress(kegg_map().encode()))
    assert len(read_pathways(tmp_path)) == 1
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(InputError, match=message):
        read_pathways(tmp_path)


def test_no_maps_or_mixed_organisms(tmp_path):
    with pytest.raises(InputError, match="holds no KGML"):
        read_pathways(tmp_path)
    for name in "hsa00010", "mmu00010":
        written(tmp_path, f"{name}.xml", kegg_map(name=name))
    with pytest.raises(InputError, match="several organisms"):
        read_pathways(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        "source\ttarget\tsign\n7\t8\t1\n8\t9\t-1\n",
        "My network\n\nWeight;To;From\n0,5;8;7\n\n-2,5;9;8\n",
        "Edge,Edge,Value\nsource,target,sign\n7,8,1\n8,9,-1\n",
        "7,8,+\n8,9,-\n",
        "TF,gene,mor\n7,8,1\n8,9,-1\n",
        "gene,TF,mor\n8,7,1\n9,8,-1\n",
        "Target gene,Source gene,effect\n8,7,activates\n9,8,inhibits\n",
        "7\t8\t1\n8\t9\t-1\n",
        "7 activates 8\n8 inhibits 9\n",
        "a\tb\tkind\n7\t8\tActivation\n8\t9\tINHIBITION\n9\t9\tactivation\n",
        "#Start\tEnd\tType\tSubtype\n7\t8\tPPREL\tACTIVATION\n8\t9\tPPREL\tINHIBITION\n",
    ],
)
def test_edge_lists_as_people_save_them(tmp_path, text):
    (pathway,) = read_pathways(written(tmp_path, "net.txt", text))
    assert pathway.id == "net"
    assert pathway.edges == {("7", "8", "activation"), ("8", "9", "inhibition")}


def test_a_first_sign_that_is_also_a_heading_keeps_its_edge(tmp_path):
    (pathway,) = read_pathways(written(tmp_path, "a.sif", "A regulation B\nB inhibits C\n"))
    assert pathway.edges == {("A", "B", "unknown"), ("B", "C", "inhibition")}


def test_an_edge_list_may_hold_several_pathways():
    edges = pd.DataFrame({"source": [1, 2], "target": [2, 3], "sign": 1, "pathway": ["y", "x"]})
    edges = pd.concat([edges, edges.assign(pathway=["Y", "X"])])
    assert [(p.id, p.nodes) for p in read_pathways(edges)] == [("x", {"2", "3"}), ("y", {"1", "2"})]


def test_mirna_targets_keep_one_species_and_functional_links(tmp_path):
    path = written(
        tmp_path,
        "m.csv",
        "miRNA,Target Gene,Target Gene (Entrez ID),Support Type\n"
        "hsa-miR-21-5p,PTEN,5728,Functional MTI\nhsa-miR-21-5p,PTEN,5728.0,Functional MTI (Weak)\n"
        "hsa-miR-1-3p,MET,4233,Non-Functional MTI\nmmu-miR-21a-5p,Pten,19211,Functional MTI\n",
    )
    expected = ["hsa-miR-21-5p", "PTEN", "5728", False, "miRNA inhibition"]
    assert read_mirna(path, "HSA").values.tolist() == [expected]
    with pytest.raises(InputError, match=r"several species \(hsa, mmu\)"):
        read_mirna(path)
    with pytest.raises(InputError, match="no usable row"):
        read_mirna(path, "rno")


@pytest.mark.parametrize(
    "text",
    [
        "TF,miRNA,sign\nMYC,hsa-mir-17,1\nTP53,hsa-mir-17,-1\nSP1,hsa-mir-17,0\n",
        "MYC\thsa-mir-17\tn/a\tn/a\tActivation(feedback)\t1\tliterature\n"
        "TP53\thsa-mir-17\tn/a\tn/a\tRepression\t2\tliterature\n"
        "SP1\thsa-mir-17\tn/a\tn/a\tRegulation\t3\tlevel 1\n",
        "MYC\thsa-mir-17\t\t\tActivation(a negative feedback loop)\t1\tliterature\n"
        "TP53\thsa-mir-17\t\t\tRepression\t2\tliterature\n"
        "SP1\thsa-mir-17\t\t\tregulatory loop\t3\tlevel 1\n",
    ],
)
def test_factors_need_a_sign(tmp_path, text):
    links = read_mirna(written(tmp_path, "f.txt", text))
    assert links["is_factor"].all()
    assert dict(links[["symbol", "subtype"]].values) == {"MYC": "expression", "TP53": "repression"}


@pytest.mark.parametrize("header", ["", ",one,other\n"])
def test_row_numbers_are_not_taken_for_factors(tmp_path, header):
    path = written(tmp_path, "m.csv", f"{header}1,hsa-miR-1,7157\n2,hsa-miR-9,4193\n")
    with pytest.raises(InputError, match="no column of miRNAs"):
        read_mirna(path)


def test_gene_symbols_are_not_taken_for_mirnas():
    assert all(map(is_mirna, ["hsa-miR-21-5p", "hsa-let-7a", "miR-1", "cel-lin-4"]))
    assert not any(
        map(is_mirna, ["MIR21", "LIN28A", "Lin28a", "MIR17HG", "HLA-A", "MIR1-1", "lin-28"])
    )


def test_all_human_maps(data):
    maps = {p.id: p for p in read_pathways(data / "pathways/kgml.tar.xz")}
    assert len(maps) == 359
    assert ("7157", "4193", "expression") in maps["hsa04115"].edges
    assert [maps["hsa04115"].names[gene] for gene in ("4193", "7157")] == ["MDM2", "TP53"]


def test_a_table_of_byte_order_marks_is_empty(tmp_path):
    (path := tmp_path / "targets.csv").write_bytes(b"\xef\xbb\xbf" * 2)
    with pytest.raises(InputError, match="empty"):
        read_mirna(path)
