# The errors of A2A: JSON-RPC code, ErrorInfo reason, gRPC status, and HTTP+JSON status by version.
protocol:
  task_not_found:
    {code: -32001, reason: TASK_NOT_FOUND, grpc: NOT_FOUND, http: {"1.0": 404, "0.3": 404}}
  task_not_cancelable:
    {code: -32002, reason: TASK_NOT_CANCELABLE, grpc: FAILED_PRECONDITION, http: {"1.0": 400, "0.3": 409}}
  push_not_supported:
    {code: -32003, reason: PUSH_NOTIFICATION_NOT_SUPPORTED, grpc: FAILED_PRECONDITION, http: {"1.0": 400, "0.3": 400}}
  unsupported_operation:
    {code: -32004, reason: UNSUPPORTED_OPERATION, grpc: FAILED_PRECONDITION, http: {"1.0": 400, "0.3": 400}}
  content_type_not_supported:
    {code: -32005, reason: CONTENT_TYPE_NOT_SUPPORTED, grpc: INVALID_ARGUMENT, http: {"1.0": 400, "0.3": 415}}
  invalid_agent_response:
    {code: -32006, reason: INVALID_AGENT_RESPONSE, grpc: INTERNAL, http: {"1.0": 500, "0.3": 502}}
  extended_card_not_configured:
    {code: -32007, reason: EXTENDED_AGENT_CARD_NOT_CONFIGURED, grpc: FAILED_PRECONDITION, http: {"1.0": 400, "0.3": 404}}
  extension_required:
    {code: -32008, reason: EXTENSION_SUPPORT_REQUIRED, grpc: FAILED_PRECONDITION, http: {"1.0": 400, "0.3": 400}}
  version_not_supported:
    {code: -32009, reason: VERSION_NOT_SUPPORTED, grpc: FAILED_PRECONDITION, http: {"1.0": 400, "0.3": 400}}
  parse_error:
    {code: -32700, reason: PARSE_ERROR, grpc: INVALID_ARGUMENT, http: {"1.0": 400, "0.3": 400}}
  invalid_request:
    {code: -32600, reason: INVALID_REQUEST, grpc: INVALID_ARGUMENT, http: {"1.0": 400, "0.3": 400}}
  method_not_found:
    {code: -32601, reason: METHOD_NOT_FOUND, grpc: NOT_FOUND, http: {"1.0": 404, "0.3": 404}}
  invalid_params:
    {code: -32602, reason: INVALID_PARAMS, grpc: INVALID_ARGUMENT, http: {"1.0": 400, "0.3": 400}}
  internal_error:
    {code: -32603, reason: INTERNAL_ERROR, grpc: INTERNAL, http: {"1.0": 500, "0.3": 500}}

# Faults of the way between caller and agent. Each borrows a code, and has its HTTP status on every binding.
transport:
  unauthenticated: {like: invalid_request, status: 401, grpc: UNAUTHENTICATED}
  forbidden: {like: invalid_request, status: 403, grpc: PERMISSION_DENIED}
  refused: {like: invalid_request, status: 400, grpc: FAILED_PRECONDITION}  # or the agent's own 4xx
  no_such_path: {like: method_not_found, status: 404, grpc: NOT_FOUND}
  caller_too_slow: {like: invalid_request, status: 408, grpc: DEADLINE_EXCEEDED}
  too_large: {like: invalid_request, status: 413, grpc: RESOURCE_EXHAUSTED}
  rate_limited: {like: internal_error, status: 429, grpc: RESOURCE_EXHAUSTED}
  agent_failed: {like: internal_error, status: 502, grpc: UNAVAILABLE}
  agent_unavailable: {like: internal_error, status: 503, grpc: UNAVAILABLE}
  agent_timeout: {like: internal_error, status: 504, grpc: DEADLINE_EXCEEDED}
  credentials_refused: {like: internal_error, status: 502, grpc: UNAVAILABLE}  # the bridge's own
  token_unavailable: {like: internal_error, status: 502, grpc: UNAVAILABLE}  # likewise
  issuer_unavailable: {like: internal_error, status: 503, grpc: UNAVAILABLE}
  overloaded: {like: internal_error, status: 503, grpc: UNAVAILABLE}
  shutting_down: {like: internal_error, status: 503, grpc: UNAVAILABLE}
  store_unavailable: {like: internal_error, status: 503, grpc: UNAVAILABLE}

# Some 0.3 HTTP+JSON agents send no code, so the status has to name the error.
by_status:
  400: invalid_request
  404: task_not_found
  409: task_not_cancelable
  415: content_type_not_supported
  422: invalid_params
  501: unsupported_operation
  502: invalid_agent_response

grpc:
  # Where 0.3 has another status than 1.0. Its JavaScript client goes by the status alone.
  to_0_3:
    push_not_supported: UNIMPLEMENTED
    unsupported_operation: UNIMPLEMENTED
    method_not_found: UNIMPLEMENTED
    no_such_path: UNIMPLEMENTED
  # What Python and Java put before an error's text in 0.3.
  names:
    task_not_found: TaskNotFoundError
    task_not_cancelable: TaskNotCancelableError
    push_not_supported: PushNotificationNotSupportedError
    unsupported_operation: UnsupportedOperationError
    content_type_not_supported: ContentTypeNotSupportedError
    invalid_agent_response: InvalidAgentResponseError
    extended_card_not_configured: ExtendedAgentCardNotConfiguredError
    extension_required: ExtensionSupportRequiredError
    version_not_supported: VersionNotSupportedError
    parse_error: JSONParseError
    invalid_request: InvalidRequestError
    method_not_found: MethodNotFoundError
    invalid_params: InvalidParamsError
    internal_error: InternalError
  # With no reason and no name, the status and the operation have to name the error.
  by_status:
    NOT_FOUND: {any: task_not_found}
    INVALID_ARGUMENT: {any: invalid_params}
    FAILED_PRECONDITION:
      cancel: task_not_cancelable
      extended_card: extended_card_not_configured
      any: unsupported_operation
    UNIMPLEMENTED:
      set_push: push_not_supported
      get_push: push_not_supported
      list_push: push_not_supported
      delete_push: push_not_supported
      any: unsupported_operation
  # An agent's statuses that are about the way to it, not about A2A.
  transport:
    UNAUTHENTICATED: unauthenticated
    PERMISSION_DENIED: forbidden
    RESOURCE_EXHAUSTED: rate_limited
    UNAVAILABLE: agent_unavailable
    DEADLINE_EXCEEDED: agent_timeout

# The Go SDK's servers have codes of their own for these.
from_go:
  -31401: unauthenticated
  -31403: forbidden

# 0.1 gave four codes other meanings.
from_0_1:
  -32006: unsupported_operation
  -32007: unauthenticated
  -32008: forbidden
  -32009: unsupported_operation
to_0_1:
  invalid_agent_response: internal_error
  extended_card_not_configured: unsupported_operation
  extension_required: invalid_request
  version_not_supported: invalid_request
