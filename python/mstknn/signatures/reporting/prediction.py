"""The page of `predict`."""

from mstknn._analysis.cohort import spoken
from mstknn._support.notes import counted, listing
from mstknn.pages.page import Caution, Figure, Part, Report, Section, Table
from mstknn.signatures.prediction import Prediction
from mstknn.signatures.reporting import figures
from mstknn.signatures.reporting.accuracy import confusion_table, errors_text

_NAMED = 12


def prediction_report(result: Prediction) -> Report:
    table, model = result.table, result.model
    findings: list[str | Caution] = [
        f"A signature of {counted(len(model.features), 'feature')} was applied to "
        f"{counted(len(table), 'sample')}."
    ]
    for name in reversed(model.classes):
        called = table["sample"][table["predicted"] == name]
        findings.append(f"Called {spoken(name)} ({len(called):,}): {listing(called, _NAMED)}.")
    parts: list[Part] = [
        Table(
            "predictions",
            table,
            f"A positive score means {spoken(model.classes[1])}; it is no probability. The "
            "distance is a sample's median gap from the training means, in standard deviations.",
        ),
        Figure(
            "scores",
            figures.scores(table, "class" if "class" in table else "predicted", model.classes),
            "Each sample's score. The dashed line parts the two calls.",
        ),
    ]
    if result.accuracy:
        findings.append(errors_text(result.accuracy))
        parts.append(confusion_table(result.accuracy))
    if len(seen := table["sample"][table["trained_on"]]):
        findings.append(
            Caution(
                f"The model was trained on {counted(len(seen), 'sample')} with these ids "
                f"({listing(seen, 3)}). Their calls prove nothing, and count towards no error. "
                "If only the ids are the same, add `independent=True`."
            )
        )
    if unlike := result.unlike:
        findings.append(
            Caution(
                f"The values of {counted(len(unlike), 'sample')} lie far from those of training "
                f"({listing(unlike, 3)}), so their calls cannot be trusted. Normalise them as the "
                "training samples were."
            )
        )
    repeat = list(filter(None, [result.settings.command()]))
    training = {"transform in training": model.transform, "pseudocount": model.pseudocount}
    title = f"Predictions for {result.source}"
    return Report(
        title, findings, [Section("Calls", parts)], repeat, result.settings.as_dict() | training
    )
