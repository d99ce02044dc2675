# An agent behind two bridges that share Valkey. It needs BRIDGE_SECRET in the environment.
name: a2a-bridge

x-bridge: &bridge
  build: ..
  environment:
    BRIDGE_SECRET: ${BRIDGE_SECRET:?set it to 16 or more random characters, and keep it}
  volumes:
    - ./bridge:/etc/a2a-bridge:ro  # the folder: a mounted file goes stale when an editor replaces it
  networks:
    default:
      aliases: [bridge]
  depends_on: [agent, valkey]  # so that they stop after the bridges have drained
  read_only: true
  cap_drop: [ALL]
  stop_grace_period: 30s  # above timeouts.drain
  restart: unless-stopped

services:
  bridge-1:
    <<: *bridge
    ports: ["127.0.0.1:8080:8080"]

  bridge-2:
    <<: *bridge
    ports: ["127.0.0.1:8081:8080"]

  # The 0.3 agent of `a2a-bridge demo`. Put yours in its place.
  agent:
    build: ..
    entrypoint:
      - python
      - -c
      - |
        from aiohttp import web
        from a2a_bridge.cli.demo_agent import ShoutingAgent
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", ShoutingAgent().handle)
        web.run_app(app, port=9999)
    healthcheck:
      disable: true  # the image's check looks for a bridge

  valkey:
    image: valkey/valkey:9
    command: [valkey-server, --appendonly, "yes"]
    volumes:
      - valkey:/data
    restart: unless-stopped

volumes:
  valkey:
