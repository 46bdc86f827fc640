"""Pages that are served to this computer's browser. They need the `web` extra.

`server` serves any WSGI application to the holder of its address, and `connection.js` tells an
open tab when that server has gone. `explorer` shows a store, and `subpathways` a search.
"""
