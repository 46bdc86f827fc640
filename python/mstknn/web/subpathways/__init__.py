"""The subpathway page.

`workbench` holds the contrasts and runs queries, and knows nothing of the page. `address` reads a
search's settings from the page's address. `layout`, `callbacks` and `assets` are the page, which
`app` puts together.
"""
