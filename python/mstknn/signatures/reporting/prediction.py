"""The page of `predict`."""

from mstknn.pages.page import Column, Report, Section, Table
from mstknn.signatures.reporting.outcomes import accuracy_parts, sample_columns
from mstknn.signatures.result import Prediction

_MATCHES = {
    "feature": Column("In the model"),
    "gene": Column("Gene"),
    "row": Column(
        "Row here", "By id, or else by Entrez id, symbol or former symbol. Empty if none."
    ),
}


def prediction_report(result: Prediction) -> Report:
    table, model, matches = result.table, result.model, result.matches
    calls = Table("predictions", table, "Each sample.", sample_columns(table, model))
    sections = [
        Section("Calls", [calls]),
        Section("Scores", accuracy_parts(result, "the new samples")),
    ]
    if (matches["feature"] != matches["row"]).any():
        caption = "The row that stood for each feature of the model."
        sections.append(Section("Genes", [Table("matches", matches, caption, _MATCHES)]))
    repeat = list(filter(None, [result.settings.command()]))
    training = {"transform in training": model.transform, "its pseudocount": model.pseudocount}
    title = f"Predictions for {result.source}"
    return Report(title, result.findings(), sections, repeat, result.settings.as_dict() | training)
