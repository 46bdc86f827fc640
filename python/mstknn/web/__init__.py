"""Pages that are served to this computer's browser. They need the `web` extra.

`server` serves any WSGI application to the holder of its address, and `connection.js` tells an
open tab when that server has gone. Each page is a subpackage.
"""
