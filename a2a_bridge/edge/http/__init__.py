"""The edge for JSON-RPC and HTTP+JSON, on aiohttp.

`listener` accepts connections, `server` finds the route for a path, and `call` is one request as
the pipeline sees it. Cards, the webhook relay and CORS are served beside the calls.
"""
