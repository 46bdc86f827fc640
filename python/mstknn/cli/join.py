"""`mstknn join`, whose output is a study and not a report."""

from mstknn._support.settings import called_with
from mstknn._support.spelling import for_shell
from mstknn.joining.settings import JoinSettings


def join(settings: JoinSettings) -> None:
    """Join cohorts into one study, with the genes that all of them measure, on one scale."""
    from mstknn.joining import join

    print(for_shell(called_with(join.join, settings).summary()))
    if settings.out is not None:
        print(f"\nexpression.tsv, samples.tsv and lost.tsv are in {settings.out}")
