"""The pages of `signature` and `predict`."""

from mstknn.pages.page import Report
from mstknn.signatures.prediction import Prediction
from mstknn.signatures.reporting.prediction import prediction_report
from mstknn.signatures.result import Signature


def report(result: Signature | Prediction) -> Report:
    """The page, tables and figures. A signature's also holds its model and lists of features."""
    if isinstance(result, Prediction):
        return prediction_report(result)
    from mstknn.signatures.reporting.signature import signature_report  # It loads scikit-learn.

    return signature_report(result)
