"""What every analysis shares: the shape of a result, and cohorts of cases and controls."""
