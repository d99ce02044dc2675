"""The transport for both HTTP bindings and for cards, on aiohttp."""
