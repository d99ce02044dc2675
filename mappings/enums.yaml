# How each dialect spells an enum value. `number` is the protobuf one, which 1.0 also accepts.
# Where two values share a spelling, reading it gives the first.

states:
  unknown:
    number: 0
    spelling: {"1.0": TASK_STATE_UNSPECIFIED, "0.3": unknown, "0.3-rest": TASK_STATE_UNSPECIFIED, "0.1": unknown}
  submitted:
    number: 1
    phase: active
    spelling: {"1.0": TASK_STATE_SUBMITTED, "0.3": submitted, "0.3-rest": TASK_STATE_SUBMITTED, "0.1": submitted}
  working:
    number: 2
    phase: active
    spelling: {"1.0": TASK_STATE_WORKING, "0.3": working, "0.3-rest": TASK_STATE_WORKING, "0.1": working}
  completed:
    number: 3
    phase: terminal
    spelling: {"1.0": TASK_STATE_COMPLETED, "0.3": completed, "0.3-rest": TASK_STATE_COMPLETED, "0.1": completed}
  failed:
    number: 4
    phase: terminal
    spelling: {"1.0": TASK_STATE_FAILED, "0.3": failed, "0.3-rest": TASK_STATE_FAILED, "0.1": failed}
  canceled:
    number: 5
    phase: terminal
    spelling: {"1.0": TASK_STATE_CANCELED, "0.3": canceled, "0.3-rest": TASK_STATE_CANCELLED, "0.1": canceled}
  input_required:
    number: 6
    phase: interrupted
    spelling: {"1.0": TASK_STATE_INPUT_REQUIRED, "0.3": input-required, "0.3-rest": TASK_STATE_INPUT_REQUIRED, "0.1": input-required}
  rejected:
    number: 7
    phase: terminal
    spelling: {"1.0": TASK_STATE_REJECTED, "0.3": rejected, "0.3-rest": TASK_STATE_REJECTED, "0.1": failed}
  auth_required:
    number: 8
    phase: interrupted
    spelling: {"1.0": TASK_STATE_AUTH_REQUIRED, "0.3": auth-required, "0.3-rest": TASK_STATE_AUTH_REQUIRED, "0.1": input-required}

roles:
  user:
    number: 1
    spelling: {"1.0": ROLE_USER, "0.3": user, "0.3-rest": ROLE_USER, "0.1": user}
  agent:
    number: 2
    spelling: {"1.0": ROLE_AGENT, "0.3": agent, "0.3-rest": ROLE_AGENT, "0.1": agent}

# The key that wraps a stream event in 1.0, and its `kind` in 0.3.
events:
  task: task
  message: message
  statusUpdate: status-update
  artifactUpdate: artifact-update

# The key that wraps a security scheme in 1.0, and its `type` in 0.3.
schemes:
  apiKeySecurityScheme: apiKey
  httpAuthSecurityScheme: http
  oauth2SecurityScheme: oauth2
  openIdConnectSecurityScheme: openIdConnect
  mtlsSecurityScheme: mutualTLS

# The header that lists extensions, by protocol version.
extension_headers: {"1.0": A2A-Extensions, "0.3": X-A2A-Extensions, "0.1": X-A2A-Extensions}
