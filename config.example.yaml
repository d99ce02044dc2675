## Every key of a2a-bridge. Only `routes` is required; remove one "# " to switch a key on.
## Values are the defaults, where a key has one. Times are in seconds.
## ${VAR} and ${VAR:-fallback} expand in values. Relative paths start at this file.
## Check it with: a2a-bridge validate --config config.example.yaml

routes:
  - name: agent
    upstream: ${AGENT_URL:-http://127.0.0.1:9999}  # the agent's base URL; all else is discovered
    # path: /agent                     # /<name> by default; / is allowed; the longest prefix wins
    # versions: ["1.0", "0.3", "0.1"]  # offered to callers
    # always_wait: false               # ignore a caller's wish not to wait
    # auth:                            # who may call; or the word none, for anyone
    #   jwt:
    #     issuer: https://id.example   # exactly as tokens have it in `iss`
    #     audience: https://agents.example
    #     jwks_url: https://id.example/keys  # default: from the issuer's OpenID Connect metadata
    #     claim: sub                   # names the caller
    #     forward: false               # pass the verified token on to the agent
    #   api_keys:
    #     reports: ${REPORTS_KEY}      # a caller's name, and its key or a list of its keys
    #   api_key_header: X-API-Key
    # caller_header: X-User            # names the caller; honoured from trusted_proxies only
    # ownership: auto                  # who keeps callers' tasks apart: bridge, or agent
    # list_anonymous_tasks: false      # let callers with no identity list every anonymous task
    # mend: false                      # check and repair calls in the agent's own version too
    # emulate: [streaming, push]       # supply these by reading tasks, if the agent has neither
    # rest_base64: auto                # files of 0.3 HTTP+JSON and gRPC callers; or once, twice
    # grpc: {listen: "127.0.0.1:50052", public_address: "agent.example:443"}  # this route alone
    # limits: {body_bytes: 1048576, concurrent_calls: 100}  # for this route alone
    # timeouts: {reply: 60}            # likewise, any key of `timeouts` below
    # agent:
    #   version: auto                  # or 1.0, 0.3, 0.1
    #   binding: auto                  # or jsonrpc, http+json, grpc
    #   endpoint: /rpc                 # where calls go, if the card is wrong or missing
    #   card_url: /card.json           # if the card is not at a well-known path
    #   rest_base64: auto              # the same for the agent; or once, twice
    #   caller_header: X-Caller        # tells the agent the verified caller's name
    #   ## Credentials set here are lent to all who may call, so the route must say who they are.
    #   headers:
    #     Authorization: Bearer ${AGENT_TOKEN}
    #   tls:
    #     ca_file: agent-ca.pem        # trusted in place of the system's CAs
    #     cert_file: client.pem
    #     key_file: client.key

  ## Instances of one agent. New work goes by weight, and the rest to the instance that has it.
  # - name: billing
  #   upstream:
  #     - http://billing-new:9999
  #     - {url: "http://billing-old:9999", weight: 0}

  ## In place of a fixed Authorization header, the bridge can get a token, or read one.
  # - name: payroll
  #   upstream: http://payroll:9999
  #   agent:
  #     oauth:
  #       token_url: https://id.example/token
  #       client_id: bridge
  #       client_secret: ${CLIENT_SECRET}
  #       scope: payroll
  # - name: search
  #   upstream: http://search:9999
  #   agent:
  #     token_file: agent.token        # read again whenever it changes

## Any key of a route but name, path, upstream and grpc. A route's own wins, key by key.
# defaults:
#   auth:
#     jwt: {issuer: https://id.example, audience: https://agents.example}

## The image has its own defaults for these two, so leave them unset there.
# listen: 127.0.0.1:8080
# state_dir: ./state                   # default: the platform's per-user state folder

## Behind a load balancer.
# public_url: https://agents.example   # in cards; default: each request's own scheme and Host
# trusted_proxies: [10.0.0.0/8]        # may set Forwarded and X-Forwarded-*; default: none

## What the bridge remembers: task ids and webhook registrations.
# store: redis://redis:6379/0          # Redis or Valkey, for replicas; default: SQLite in state_dir
# secret: ${BRIDGE_SECRET}             # 16 characters or more; required with store
# retention: 2592000                   # from last use

# push:
#   relay_url: http://bridge:8080      # the bridge as agents reach it; default: public_url
#   allow_hosts: [hooks.internal]      # private names and networks for webhooks; default: none
#   allow_public: true                 # webhooks may be on any public address

# limits:
#   body_bytes: 33554432               # a request, reply, card or event, after decompression
#   concurrent_calls: 10000            # on each route
#   buffered_bytes: 536870912          # all bodies held at once, in the whole process

# timeouts:
#   connect: 5                         # to an agent or a webhook
#   request: 30                        # for a caller to send; for an agent to answer all but messages
#   reply: 600                         # for an agent to answer a message
#   stream_idle: 3600                  # the longest that a stream may stand still
#   heartbeat: 15                      # between the comments that keep a quiet stream open
#   drain: 25                          # for calls to finish when the bridge stops

# log:
#   level: info                        # or debug, warning, error
#   format: auto                       # console on a terminal, else json

## The rest is off unless set.
# admin:
#   listen: 127.0.0.1:9090             # /metrics and the migration page; asks for no credentials
#   tap_content: false                 # true lets `tap` show what messages hold

# grpc:                                # for all routes; a call's tenant names its route
#   listen: 127.0.0.1:50051
#   public_address: agents.example:443 # in cards; required with public_url

# cors:
#   origins: [https://app.example]     # browser callers

# tls:
#   cert_file: server.pem
#   key_file: server.key
#   client_ca_file: callers-ca.pem     # callers must show a certificate that this CA signed

# signing:                             # signs 1.0 cards; needs public_url
#   key_file: signing.key
#   key_id: bridge-1
