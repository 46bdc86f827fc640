"""The findings and pages of `signature` and `predict`."""

from mstknn.pages.page import Report
from mstknn.signatures.result import Prediction, Signature


def report(result: Signature | Prediction) -> Report:
    """The page of a signature or of its predictions, with its tables and figures.

    Parameters
    ----------
    result : Signature or Prediction
        A signature's report also holds its model and its lists of features.

    Returns
    -------
    Report

    Examples
    --------
    >>> study = mstknn.datasets.demo()
    >>> found = mstknn.signatures.signature(
    ...     study.expression, study.samples, label="group", case="case", method="pairs"
    ... )
    >>> "confusion" in mstknn.signatures.report(found).tables
    True
    """
    from mstknn.signatures.reporting.prediction import prediction_report
    from mstknn.signatures.reporting.signature import signature_report

    return prediction_report(result) if isinstance(result, Prediction) else signature_report(result)
