"""The page of `signature`."""

from mstknn._analysis.cohort import spoken
from mstknn._support.notes import counted, listing
from mstknn.genes.lists import list_files
from mstknn.io.knowledge.annotation import is_control
from mstknn.pages.page import Caution, Figure, File, Part, Report, Section, Table
from mstknn.signatures.model import FILE
from mstknn.signatures.reporting import figures
from mstknn.signatures.reporting.accuracy import confusion_table, errors_text
from mstknn.signatures.reporting.heatmap import MOST_ROWS, heatmap
from mstknn.signatures.result import Signature

_NAMED = 8


def signature_report(result: Signature) -> Report:
    control, case = map(spoken, result.model.classes)
    sections = [
        Section("Signature", _signature(result)),
        *([Section("Accuracy", _accuracy(result))] if result.accuracy else []),
        Section("Selection", _l1l2(result) if "tau" in result.chosen else _ranking(result)),
        Section("Files", _files(result)),
    ]
    repeat = list(filter(None, [result.settings.command()]))
    title = f"Signature of {case} against {control}"
    return Report(title, findings(result), sections, repeat, result.settings.as_dict())


def findings(result: Signature) -> list[str | Caution]:
    table, (control, case) = result.table, result.model.classes
    sizes = result.samples["class"].value_counts()
    scope = (
        f"of {counted(len(result.measured), 'feature')}, for {sizes[case]:,} {spoken(case)} "
        f"against {sizes[control]:,} {spoken(control)}"
    )
    findings: list[str | Caution] = [f"The signature holds {len(table):,} {scope}."]
    if table.empty:
        why = "No feature was ranked."
        if "tau" in result.chosen:
            why = f"None was selected in {result.settings.frequency:.0%} of the folds."
        findings = [f"The signature is empty: it holds none {scope}. {why}"]
    for word, rows in ("Higher", table["difference"] > 0), ("Lower", table["difference"] <= 0):
        if rows.any():
            findings.append(f"{word} in {spoken(case)}: {listing(table['name'][rows], _NAMED)}.")
    if probes := list(filter(is_control, result.features)):
        findings.append(
            Caution(
                f"It holds {counted(len(probes), 'control probe')} ({listing(probes, 3)}), so the "
                "classes may differ in how their samples were prepared."
            )
        )
    if not result.accuracy:
        return [
            *findings,
            Caution(
                "No error is given: the listed features may have been chosen with these samples, "
                "which would make it far too low. Leave `features` out, or add "
                "`independent=True` if they were chosen elsewhere."
            ),
        ]
    folds = result.settings.folds
    findings.append(f"Held out in {folds} folds, {errors_text(result.accuracy)}")
    doubt = "Noise gives a list of features too, so a list alone proves nothing."
    if shuffles := len(result.null_errors):
        test = (
            f"With the labels shuffled {counted(shuffles, 'time')}, the balanced error averaged "
            f"{result.null_errors.mean():.0%}: p = {result.p:.2g}."
        )
        findings.append(test if result.beats_chance else Caution(f"{test} {doubt}"))
    elif not result.beats_chance:
        advice = "To test it, add `permutations=99`."
        findings.append(Caution(f"That is not clearly better than chance. {doubt} {advice}"))
    return findings


def _signature(result: Signature) -> list[Part]:
    table, case = result.table, spoken(result.model.classes[1])
    is_named = (table["name"] != table["feature"]).any()
    spare = "feature" if is_named else "name"  # A name holds the id.
    shown = [c for c in table.columns if not c.startswith("frequency_") and c != spare]
    parts: list[Part] = [
        Table(
            "signature",
            table,
            "The frequency is the share of training sets that selected a feature. The difference "
            f"is its mean in {case} less that in the others. The weights make up the score.",
            shown,
        )
    ]
    if len(table):
        rows = f"The first {MOST_ROWS} features, each" if len(table) > MOST_ROWS else "Each feature"
        caption = (
            f"{rows} from its lowest value to its highest. The features of a module rise and fall "
            "together. These samples chose the features, so the picture flatters them."
        )
        parts.append(Figure("heatmap", heatmap(result), caption))
    return parts


def _accuracy(result: Signature) -> list[Part]:
    assert result.accuracy
    parts: list[Part] = [
        "Each sample was called by a model whose features, settings and weights were all found "
        "without it. So this is the error of the method on such a study; only new samples can "
        "test the final list itself.",
        confusion_table(result.accuracy),
        Figure(
            "scores",
            figures.scores(result.samples, "class", result.model.classes),
            "Each sample's score when it was held out. The dashed line parts the two calls.",
        ),
    ]
    if len(result.null_errors):
        figure = figures.null_errors(result.null_errors, result.balanced_error)
        parts.append(Figure("shuffles", figure, "The whole analysis, with shuffled labels."))
    return [*parts, Table("predictions", result.samples, "Each sample's fold and call.", rows=0)]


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
        File(FILE, result.model.text(), "The classifier, for mstknn predict:"),
        *(File(*file) for file in list_files(result.gene_lists())),
        Table("frequencies", result.frequencies, "Every feature that was ever selected.", rows=0),
        Table("tuning", result.tuning, "The inner folds' errors.", rows=0),
    ]
