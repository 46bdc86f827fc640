"""The pages of `enrich` and `integrate`."""

from mstknn.enrichment.integration import Integration
from mstknn.enrichment.run import Enrichment
from mstknn.pages.page import Report


def report(result: Enrichment | Integration) -> Report:
    """The findings, tables and figures of an enrichment or of an integration."""
    from mstknn.enrichment.reporting.enrichment import enrichment_report
    from mstknn.enrichment.reporting.integration import integration_report

    if isinstance(result, Integration):
        return integration_report(result)
    return enrichment_report(result)
