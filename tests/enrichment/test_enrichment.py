"""`enrich` and `integrate`, on lists whose answer is known."""

import re
import shlex
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import hypergeom

import mstknn
from figure_text import unreadable
from mstknn import InputError
from mstknn.enrichment import enrich, integrate, report
from mstknn.enrichment.figures import subgraph
from mstknn.genes.terms import load_sources
from mstknn.io import Ontology, read_gene_sets
from mstknn.io.knowledge.genelists import read_ids
from mstknn.pages.verdict import Status

GENES = [f"G{number:02}" for number in range(100)]
SETS = {f"T{number}": GENES[10 * number : 10 * number + 10] for number in range(8)}
LISTED = [*GENES[:6], *GENES[10:13], "G99"]
TREE = Ontology(
    {"all": set(), "top": {"all"}, "way": {"top"}, "T0": {"way"}}
    | {term: {"top"} for term in list(SETS)[1:]}
)


def test_p_is_against_the_measured_genes():
    terms = enrich([*LISTED, "unmeasured"], SETS, background=GENES).terms
    assert list(terms["term"][:2]) == ["T0", "T1"]
    assert terms["p"][1] == pytest.approx(0.0600185818)
    assert terms["adjusted_p"][1] == pytest.approx(0.0600185818 * 8 / 2)
    assert list(terms["enriched"]) == [True] + [False] * 7


def test_the_published_rule_takes_raw_p_against_the_genome():
    sets = SETS | {"rest": [f"X{number}" for number in range(39)]}
    found = enrich(LISTED, sets, published=True)
    assert list(found.enriched["term"]) == ["T0", "T1"]
    assert found.enriched["p"][1] == pytest.approx(hypergeom.sf(2, 120, 10, 10))
    assert found.enriched["adjusted_p"][1] > 0.05


def test_probes_count_as_their_genes_in_each_sources_kind_of_id():
    rows = [(f"{g}_{k}", g, 1000 + i) for i, g in enumerate(GENES) for k in ("at", "x_at")]
    table = pd.DataFrame([*rows, ("none_at", "---", "---")], columns=["ID", "Symbol", "Entrez"])
    sets = [SETS, {"E0": range(1000, 1010)}]
    expected = enrich(LISTED, SETS, background=GENES).terms["p"][0]
    probes = [f"{gene}_{kind}" for gene in LISTED for kind in ("at", "x_at")]
    found = enrich([*probes, "none_at"], sets, background=table["ID"], annotation=table).enriched
    assert found[["term", "overlap", "features"]].values.tolist() == [["T0", 6, 12], ["E0", 6, 12]]
    assert list(found["p"]) == [expected] * 2
    by_symbol = enrich(map(str.lower, LISTED), SETS, background=table["ID"], annotation=table)
    assert by_symbol.terms["p"][0] == expected


def test_one_probe_of_many_genes_is_not_an_enrichment():
    many = " /// ".join(GENES[:5])
    alone = enrich([many], SETS, background=[many, *GENES])
    assert alone.terms["adjusted_p"][0] < 1e-4
    assert alone.enriched.empty
    helped = enrich([many, "G05", "G06", "G50", "G60", "G70"], SETS, background=[many, *GENES])
    assert helped.terms["specific_adjusted_p"][0] == pytest.approx(hypergeom.sf(1, 100, 10, 5) * 8)
    assert helped.terms["adjusted_p"][0] < 1e-4
    assert helped.enriched.empty
    assert re.search(r"only through probes that match several genes.*\(T0\)", helped.summary())
    sound = enrich([many, *GENES[5:9], "G50"], SETS, background=[many, *GENES])
    assert list(report(sound).tables["genes"]["enriched_terms"]) == [1, 1, 1, 1, 1, 0]


@given(st.data())
def test_propagation_gives_each_term_the_genes_of_its_descendants(data):
    terms = [f"GO:{number}" for number in range(7)]
    parents = {
        t: data.draw(st.sets(st.sampled_from(terms[:i]))) if i else set()
        for i, t in enumerate(terms)
    }
    direct = {term: data.draw(st.sets(st.sampled_from("ABCDE"))) for term in terms}

    def under(term):
        return direct[term].union(*(under(t) for t in terms if term in parents[t]))

    (sets,) = load_sources({f"name ({t})": genes for t, genes in direct.items()}, Ontology(parents))
    assert sets.genes == {term: under(term) for term in terms if under(term)}
    assert set(sets.descriptions.values()) <= {"name"}


def test_the_subgraph_keeps_the_terms_and_where_they_meet():
    assert sorted(subgraph(TREE, ["T0", "T1"]).edges) == [("top", "T0"), ("top", "T1")]
    assert list(subgraph(TREE, ["T0"])) == ["T0"]


cells = st.lists(st.sampled_from(["A", " A", "B,1.0", "é", "", " ", '"C"']), max_size=6)


@given(st.lists(cells, min_size=1, max_size=4))
def test_gmt_cells_are_read_as_by_a_plain_split(tmp_path, rows):
    rows = [*rows, GENES * 2 + [f"X{number}" for number in range(2000)]]
    text = "\n".join("\t".join([f"set{i}", "", *row]) for i, row in enumerate(rows))
    (tmp_path / "sets.gmt").write_text(text, encoding="utf-8")
    plain = [{cell.strip(' "').removesuffix(",1.0") for cell in row} - {""} for row in rows]
    expected = {f"set{i}": genes for i, genes in enumerate(plain) if genes}
    assert read_gene_sets(tmp_path / "sets.gmt").genes == expected


@pytest.mark.parametrize(
    "text",
    [
        "TP53\nMYC\nEGFR\n",
        "TP53, MYC, EGFR",
        "My best genes\n\nGene Symbol\nTP53\n\nMYC\nEGFR",
        '# a comment\n"TP53"\n"MYC"\n"EGFR"\n',
        "TP53\t1.5\nMYC\t2\nEGFR\t3\n",
        "rank;gene;p\n1;TP53;0,1\n2;MYC;0,2\n3;EGFR;0,3\n",
        '"","x"\n"1","TP53"\n"2","MYC"\n"3","EGFR"\n',
        ",logFC,symbol\nTP53,1,a\nMYC,2,b\nEGFR,3,c\n",
        "anything\tS1\tS2\nTP53\t1\t2\nMYC\t1\t2\nEGFR\t1\t2\nTotal\t3\t6\n",
        "#1.2\n3\t1\nName\tDescription\tS1\nTP53\tna\t1\nMYC\tna\t2\nEGFR\tna\t3\n",
    ],
)
def test_lists_are_read_as_people_save_them(text, tmp_path):
    (tmp_path / "genes.txt").write_text(text)
    assert read_ids(tmp_path / "genes.txt") == ["TP53", "MYC", "EGFR"]


@pytest.mark.parametrize("ops", [None, "difference"])
def test_a_cluster_brings_its_rows_and_the_runs_background(ops, tmp_path):
    rng, probes = np.random.default_rng(0), [f"{number}_at" for number in range(40)]
    factors = rng.normal(size=(4, 20))
    values = pd.DataFrame(factors.repeat(10, axis=0) + rng.normal(0, 0.1, (40, 20)), probes)
    options = {"annotation": pd.DataFrame({"probe": probes, "symbol": GENES[:40]}), "ops": ops}
    samples, store = pd.DataFrame({"mmse": factors[2]}), tmp_path / "run.h5"
    with mstknn.cluster(
        values, samples, markers="mmse", out=store, progress=False, **options
    ) as run:
        members, label = run.cluster_of("mmse"), run.labels[run.id_of("mmse")]
        found = enrich(run, SETS, cluster="mmse")
    assert set(found.features) == set(re.findall(r"\d+_at", " ".join(members["name"])))
    assert (found.terms["term"][0], found.terms["background_size"][0]) == ("T2", 40)
    pd.testing.assert_frame_equal(enrich(store, SETS, cluster=str(label)).terms, found.terms)
    with h5py.File(store, "r+") as file:  # As the first release wrote it.
        del file["input/feature_ids"], file["input/feature_genes"]
        file.attrs["mstknn_version"] = "0.1.0"
    pd.testing.assert_frame_equal(enrich(store, SETS, cluster=label).terms, found.terms)
    for cluster in None, 10**6:
        with pytest.raises(InputError, match="`cluster`"):
            enrich(store, SETS, cluster=cluster)


@pytest.mark.parametrize(
    ("listed", "said"),
    [([], "is empty"), (GENES[::10], "No term of 8 is"), (GENES, "holds 100 of the 100 genes")],
)
def test_nothing_enriched_is_a_valid_result(listed, said):
    page = report(enrich(listed, SETS, background=GENES))
    assert said in page.summary()
    assert page.tables["pathways"].empty


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"background": None}, "`background`"),
        ({"background": []}, "background is empty"),
        ({"genes": ["IL-1a_1", "PDGF-BB_1"]}, r"\(IL-1a_1, PDGF-BB_1\) do not match"),
        ({"gene_sets": {"T": ["TP53", "MYC", "EGFR"]}}, "do not match"),
        ({"min_size": 11}, "No term of gene sets has from 11"),
        ({"max_p": 5}, "`max_p`"),
        ({"cluster": 1}, "needs a run"),
        ({"term_names": "names.tsv"}, "`ontology`"),
        ({"genes": Path(__file__).parent}, "no result that names genes"),
        ({"marker": "mmse"}, "`marker` picks"),
        ({"where": "cluster=1"}, "`where` is for a table"),
    ],
)
def test_mistakes_are_explained(options, message):
    with pytest.raises(InputError, match=message):
        enrich(**{"genes": LISTED, "gene_sets": SETS, "background": GENES} | options)


def test_integration_tells_hits_from_enrichment():
    lists = {"a": LISTED, "b": [*GENES[5:11], "G20"], "c": [g.lower() for g in GENES[:5]]}
    backgrounds = [GENES, GENES[:90], [gene.lower() for gene in GENES]]
    found = integrate(lists, SETS, background=backgrounds)
    counts = found.terms[["term", "enriched_in", "hit_in"]].values.tolist()
    assert counts == [["T0", 3, 3], ["T1", 0, 2], ["T2", 0, 1]]
    assert found.terms["p (b)"][0] == pytest.approx(hypergeom.sf(4, 90, 10, 7))
    assert found.terms["genes (b)"][1] == "G10"
    genes = found.genes.set_index("gene")
    assert (genes["studies"]["G00"], genes["not_measured_in"]["G99"]) == ("a, c", "b")
    pair = found.overlaps.iloc[0]
    assert (pair["shared_genes"], pair["terms_hit"], pair["terms_enriched"]) == (2, 2, 1)
    assert pair["p"] == pytest.approx(hypergeom.sf(1, 90, 9, 7))
    chance = hypergeom.sf(0, [100, 90, 100], 10, [10, 7, 5]).prod()
    assert found.hit_by_chance == pytest.approx(8 * chance)
    assert len(found.links) == 9 + 7 + 5


def test_integration_names_the_study_at_fault_and_survives_empty_lists():
    with pytest.raises(InputError, match=r"In ray: .* do not match"):
        integrate({"a": LISTED, "ray": ["ANG_1"]}, SETS, background=[GENES, ["ANG_1", "BLC_1"]])
    with pytest.raises(InputError, match="at least two studies"):
        integrate([LISTED], SETS, background=GENES)
    assert "study 2 is empty" in report(integrate([[], []], SETS, background=GENES)).summary()


def test_the_manuals_example_finds_the_planted_shared_term(examples, monkeypatch):
    monkeypatch.setattr("mstknn.pages.figures.svg_text", lambda figure: "")  # Saves time.
    ran = examples("docs/pathways.md#Enrichment")
    assert len(re.findall(r"1 term is enriched in both studies .*: P01\.", ran.printed)) == 2
    expected = enrich(ran.names["found"]["north"], "sets.gmt")
    assert sorted(expected.enriched["term"]) == ["P01", "P02"]
    for path in "north", "north/signature.tsv":
        pd.testing.assert_frame_equal(enrich(path, "sets.gmt").terms, expected.terms)


def test_figures_can_be_read_and_agree_with_the_verdict():
    alone = report(enrich(LISTED, SETS, background=GENES, ontology=TREE))
    unshared = report(integrate([LISTED, GENES[5::10]], SETS, background=GENES))
    assert unshared.findings[0].startswith("No term is enriched in both")
    assert "No term is enriched in several studies" in unshared.files()["report.html"]
    figures = [*alone.figures.values(), *unshared.figures.values()]
    assert list(map(unreadable, figures)) == [[]] * 3


def test_the_findings_tell_sources_apart():
    summary = enrich(LISTED, [SETS, SETS], background=GENES).summary()
    assert re.findall("T0 in (.*?):", summary) == ["gene sets", "gene sets (2)"]


def test_a_p_too_small_for_a_float_is_not_0():
    genes = [f"G{number}" for number in range(20_000)]
    found = integrate([genes[:1500]] * 2, {"T": genes[:1500]}, background=genes)
    assert found.terms["adjusted_p (study 1)"][0] > 0
    assert found.overlaps["p"][0] > 0


def test_options_pick_the_list_out_of_a_table(tmp_path, mstknn_command):
    rows = [f"{i},x{i},{gene},{i // 6}" for i, gene in enumerate([*GENES[:6], *GENES[10:16]])]
    (path := tmp_path / "markers.csv").write_text("\n".join(["n,id,mine,cluster", *rows]))
    (sets := tmp_path / "s.gmt").write_text("\n".join("\t".join([t, "", *SETS[t]]) for t in SETS))
    options = ["--id-column", "mine", "--where", "cluster=1", "--header-row", 1]
    said = mstknn_command("enrich", path, "--gene-sets", sets, "--background", "genome", *options)
    assert "T1: 6 of its 10 genes" in said[1]
    assert "T0" not in said[1]


@pytest.mark.parametrize(("least", "status"), [(0.04, Status.FOUND), (0.6, Status.UNTESTED)])
def test_the_best_genes_of_a_table_with_no_significant_gene_get_no_verdict(least, status, tmp_path):
    p = np.linspace(0.001, 1, 100)
    table = pd.DataFrame({"gene": GENES, "logFC": 1 - p, "pvalue": p, "padj": p.clip(least)})
    table.to_csv(path := tmp_path / "limma.csv", index=False)
    found = enrich(path, SETS, where="pvalue<0.08", background=path)
    assert (list(found.enriched["term"]), found.findings()[0].status) == (["T0"], status)
    table[:8].to_csv(path, index=False, header=False)
    assert not enrich(path, SETS, header_row=0, id_column="1", background=GENES).cautions


def test_the_commands_write_pages_and_say_how_to_repeat_them(
    mstknn_command, tmp_path, monkeypatch, tab
):
    monkeypatch.chdir(tmp_path)
    links = [f"{child},{parent}" for child, above in TREE.parents.items() for parent in above]
    files = {"a.txt": LISTED, "<b>.txt": GENES[5:12], "all.txt": GENES}
    files["sets.gmt"] = ["\t".join([term, "<b>$x$", *genes]) for term, genes in SETS.items()]
    files["tree.csv"] = ["child,parent", *links]
    for name, lines in files.items():
        Path(name).write_text("\n".join(lines))
    common = ["--gene-sets", "sets.gmt", "--background", "all.txt", "--ontology", "tree.csv"]
    for verb, lists, figures in ("enrich", ["a.txt"], 2), ("integrate", ["a.txt", "<b>.txt"], 1):
        status, said, _ = mstknn_command(verb, *lists, *common, "-o", verb)
        assert status == 0
        assert pd.read_csv(f"{verb}/pathways.tsv", sep="\t").iloc[0, 0] == "T0"
        tab.goto((tmp_path / verb / "report.html").as_uri())
        assert "<b>$x$ (T0)" in tab.inner_text("#findings")
        assert (tab.locator("img").count(), tab.locator("b").count()) == (figures, 0)
        again = shlex.split(tab.inner_text("pre").removesuffix("-o DIR"))
        assert said.startswith(mstknn_command(*again[1:])[1][:80])


def test_genes_with_many_probes_do_not_make_an_enrichment():
    counts = [8] * 10 + [1] * 90
    table = pd.DataFrame({"symbol": np.repeat(GENES, counts)}).add_prefix("p", axis=0)
    table, rng = table.reset_index(names="probe"), np.random.default_rng(0)
    lists = [list(rng.choice(table["probe"], 25, replace=False)) for _ in range(30)]
    found = [enrich(ids, SETS, background=table["probe"], annotation=table) for ids in lists]
    assert sum(one.terms["adjusted_p"].min() <= 0.05 for one in found) > 20
    assert sum(not one.enriched.empty for one in found) <= 2


def test_genes_that_were_never_tested_are_no_background(tmp_path):
    padj = [1e-4] * 6 + [0.5] * 6 + [np.nan] * 88
    table = pd.DataFrame({"gene": GENES, "log2FoldChange": 1.0, "padj": padj})
    table.to_csv(path := tmp_path / "deseq2.csv", index=False, na_rep="NA")
    found = enrich(path, SETS, where="padj<0.05", background=path)
    assert found.terms["p"][0] == pytest.approx(hypergeom.sf(5, 12, 10, 6))
    by_change = enrich([*GENES[:5], "G50"], SETS, background=path)
    assert by_change.terms["background_size"][0] == 100
