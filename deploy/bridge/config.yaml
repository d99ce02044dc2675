# Shared by both bridges of ../compose.yaml.
store: redis://valkey:6379/0
secret: ${BRIDGE_SECRET}
push:
  relay_url: http://bridge:8080  # an alias of both; either can relay what the other registered
routes:
  - name: agent
    upstream: http://agent:9999
