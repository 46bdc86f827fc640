"""The subpathway report, and single structures as drawings or XGMML."""
