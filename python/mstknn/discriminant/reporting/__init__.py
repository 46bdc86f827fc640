"""The page of `discriminant`."""
