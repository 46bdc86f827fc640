"""What people and programs call columns of ids. Headings are compared by `plain_name`."""

import re

from mstknn.io.text.tables import plain_name

# In each kind, the preferred headings come first. A star stands for any text.
PROBE = (
    *("id", "idref", "probe", "probeid", "probesetid", "probeset", "probename"),
    *("transcriptclusterid", "ilmnid"),
)
SYMBOL = (
    *("symbol", "genesymbol", "genesymbols", "hgncsymbol", "approvedsymbol", "hugosymbol"),
    *("hugogenesymbol", "ncbigenesymbol"),
    *("mgisymbol", "rgdsymbol", "markersymbol", "officialsymbol", "*genesymbol", "symbols"),
    *("ilmngene", "externalgenename", "associatedgenename", "preferredname"),
    *("identifier", "gene", "genename", "genenames", "genes"),
)
ENTREZ = (
    *("entrez", "entrezid", "entrezgeneid", "entrezgene", "ncbigeneid", "ncbigene*id"),
    *("entrezgeneid*", "ncbigeneid*", "*entrezgeneid", "*entrezid", "*entrezgene"),
    *("geneid", "locuslink", "locuslinkid"),
)
ENSEMBL = (
    *("ensembl", "ensemblid", "ensemblgene", "ensemblgeneid*", "genestableid*", "ensgene"),
    *("ensembltranscriptid*", "transcriptstableid*", "ensemblpeptideid*", "proteinstableid*"),
)
PROTEIN = (
    *("stringproteinid", "stringid", "proteinexternalid", "proteinid", "proteinids", "protein"),
    *("uniprot", "uniprotid", "accession"),
)
_OTHER = (
    *("featureid", "transcript", "transcriptid", "hgncid", "unigene", "unigeneid"),
    *("mirna", "mirnaid", "names"),
)
_GENES = (*PROBE, *SYMBOL, *ENTREZ, "feature", "features", "probes")
IDS = (*_GENES, *ENSEMBL, *PROTEIN, *_OTHER)

# A second column of symbols is from another year or authority.
FORMER = (
    *("previous*symbol*", "prevsymbol*", "oldsymbol*", "oldname*", "formersymbol*"),
    *("symbol", "hgncsymbol", "hugogenesymbol", "ncbigenesymbol"),
)
ALIAS = ("alias*", "*synonym", "*synonyms", "alternativesymbol*", "othersymbols")
SPECIES = ("species", "organism", "taxid", "taxonid", "taxon", "taxonomyid")
FOLD_CHANGE = (*("log2foldchange", "logfc", "log2fc", "lfc", "avglog2fc", "logfoldchanges"),)

_ID, _GENE = (re.compile("|".join(names).replace("*", ".*")) for names in (IDS, _GENES))
_COUNTER = re.compile(r"|no?|nr|num|number|sno|x1?|index|level0|row(no|num|number)?|unnamed0\d?|1")
_ROW_NAMES = re.compile(r"rownames?|rn")


def names_ids(heading: object) -> bool:
    """Whether a heading is one that ids usually have."""
    return bool(_ID.fullmatch(plain_name(heading)))


def names_genes(heading: object) -> bool:
    """Whether a heading is one of probes, symbols or Entrez ids, which gene sets usually match."""
    return bool(_GENE.fullmatch(plain_name(heading)))


def names_a_counter(heading: object) -> bool:
    """Whether a column has no heading, or one that programs and people give to row numbers."""
    name = plain_name(heading)
    return bool(_COUNTER.fullmatch(name)) and (name != "1" or heading == "...1")  # readr's.


def names_rows(heading: object) -> bool:
    """Whether a column may be the row names or row numbers that R or pandas saved."""
    return names_a_counter(heading) or bool(_ROW_NAMES.fullmatch(plain_name(heading)))
