"""The page of `signature`."""

from mstknn.genes.lists import list_files
from mstknn.pages.page import Column, Figure, File, Part, Report, Section, Table
from mstknn.signatures.model import FILE
from mstknn.signatures.reporting import figures, pairs
from mstknn.signatures.reporting.findings import subject
from mstknn.signatures.reporting.heatmap import MOST_ROWS, heatmap
from mstknn.signatures.reporting.outcomes import accuracy_parts, sample_columns
from mstknn.signatures.result import Signature
from mstknn.study.cohort import spoken


def signature_report(result: Signature) -> Report:
    if result.model.rules:
        members, selection = pairs.rule_parts(result), pairs.tuning_parts(result)
    else:
        members = _features(result)
        selection = _l1l2(result) if "tau" in result.chosen else []
        selection = _ranking(result) if "penalty" in result.chosen else selection
    sections = [
        Section("Signature", members),
        *([Section("Accuracy", _accuracy(result))] if result.accuracy else []),
        *([Section("Selection", selection)] if selection else []),
        Section("Files", _files(result)),
    ]
    repeat = list(filter(None, [result.settings.command()]))
    title = f"Signature of {subject(result.model)}"
    return Report(title, result.findings(), sections, repeat, result.settings.as_dict())


def _features(result: Signature) -> list[Part]:
    table, case = result.table, spoken(result.model.classes[1])
    known = {
        "name": Column("Feature"),
        "frequency": Column("Selected in", "The share of the training sets that selected it."),
        "difference": Column("Difference", f"Its mean in {case}, less that in the others."),
        "weight": Column("Weight", "The score adds up each value times its weight."),
        "mean_position": Column("Mean place", "In the lists that selected it."),
        "module": Column("Module", "The features of a module rise and fall together."),
    }
    columns = {name: column for name, column in known.items() if name in table}
    parts: list[Part] = [Table("signature", table, "The features, best first.", columns)]
    if len(table):
        rows = f"The first {MOST_ROWS} features, each" if len(table) > MOST_ROWS else "Each feature"
        caption = (
            f"{rows} from its lowest value to its highest. These samples chose the features, so "
            "the picture flatters them."
        )
        parts.append(Figure("heatmap", heatmap(result), caption, main=not result.accuracy))
    return parts


def _accuracy(result: Signature) -> list[Part]:
    parts: list[Part] = [
        f"The samples were dealt into {result.settings.folds} folds, and each fold was held out in "
        "turn: scored by a model whose features, settings and weights were all found without it. "
        "So this is the accuracy of the method on such a study; only new samples can test the "
        "final signature itself.",
        *accuracy_parts(result, "the held-out samples"),
    ]
    if len(result.null_errors):
        measure = "1 - C-index" if result.model.survival else "balanced error"
        figure = figures.null_errors(result.null_errors, result.balanced_error, measure)
        parts.append(Figure("shuffles", figure, "The whole analysis, with shuffled outcomes."))
    columns = sample_columns(result.samples, result.model)
    return [*parts, Table("predictions", result.samples, "Each sample, held out.", columns, 10)]


def _l1l2(result: Signature) -> list[Part]:
    if result.frequencies.empty:
        return ["No fold selected any feature."]
    return [
        "l1l2 selects with a penalty tau, which shortens the list, and a penalty mu, which admits "
        "features that are correlated with those chosen. It then refits with the penalty lambda. "
        "The signature is that of the largest mu.",
        Figure(
            "sizes",
            figures.sizes_by_cut(
                result.frequencies, result.chosen["mu"], result.settings.frequency or 0
            ),
            "How long the list is for each least frequency. The dashed line is the one used.",
        ),
        Figure(
            "error-surface",
            figures.error_surface(result.tuning, result.chosen),
            "The inner folds' squared error. The ring is the outer folds' median choice, and "
            "blanks are where nothing was selected.",
        ),
    ]


def _ranking(result: Signature) -> list[Part]:
    how = "as asked"
    if result.settings.size is None:
        how = "the most stable size whose error is within one standard error of the best"
    return [
        f"Features were ranked in {result.settings.repeats:,} draws of the inner folds. The "
        f"signature is the consensus of their top {result.chosen['size']:,}, {how}.",
        Figure(
            "sizes",
            figures.error_and_stability(result.tuning, result.chosen),
            "Error, with its standard error, and instability for each size. Instability is 0 for "
            "identical lists and 1 for random ones. The lowest of these errors is optimistic.",
        ),
    ]


def _files(result: Signature) -> list[Part]:
    return [
        File(FILE, result.model.text(), "The model, for mstknn predict."),
        *(File(*file) for file in list_files(result.gene_lists())),
        Table("frequencies", result.frequencies, "Every feature that was ever selected.", rows=0),
        Table("tuning", result.tuning, "How well each setting did in the inner folds.", rows=0),
    ]
