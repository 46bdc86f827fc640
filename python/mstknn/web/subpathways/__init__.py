"""The subpathway page: `workbench` runs its queries, `layout` has its parts, `app` joins them."""
