"""Gene identifiers, and the terms that genes belong to."""
