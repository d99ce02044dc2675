# Each operation's JSON-RPC method, HTTP+JSON route and gRPC method, by protocol version.
# Where a route has two verbs, callers may use either and agents get the first.

send:
  jsonrpc: {"1.0": SendMessage, "0.3": message/send, "0.1": tasks/send}
  rest:
    "1.0": POST /message:send
    "0.3": POST /v1/message:send
  grpc: {"1.0": SendMessage, "0.3": SendMessage}

stream:
  jsonrpc: {"1.0": SendStreamingMessage, "0.3": message/stream, "0.1": tasks/sendSubscribe}
  rest:
    "1.0": POST /message:stream
    "0.3": POST /v1/message:stream
  grpc: {"1.0": SendStreamingMessage, "0.3": SendStreamingMessage}

subscribe:
  jsonrpc: {"1.0": SubscribeToTask, "0.3": tasks/resubscribe, "0.1": tasks/resubscribe}
  rest:
    "1.0": POST GET /tasks/{id}:subscribe
    "0.3": GET POST /v1/tasks/{id}:subscribe
  grpc: {"1.0": SubscribeToTask, "0.3": TaskSubscription}

cancel:
  jsonrpc: {"1.0": CancelTask, "0.3": tasks/cancel, "0.1": tasks/cancel}
  rest:
    "1.0": POST /tasks/{id}:cancel
    "0.3": POST /v1/tasks/{id}:cancel
  grpc: {"1.0": CancelTask, "0.3": CancelTask}

get:
  jsonrpc: {"1.0": GetTask, "0.3": tasks/get, "0.1": tasks/get}
  rest:
    "1.0": GET /tasks/{id}
    "0.3": GET /v1/tasks/{id}
  grpc: {"1.0": GetTask, "0.3": GetTask}

list:
  jsonrpc: {"1.0": ListTasks}
  rest:
    "1.0": GET /tasks
    "0.3": GET /v1/tasks
  grpc: {"1.0": ListTasks}

set_push:
  jsonrpc:
    "1.0": CreateTaskPushNotificationConfig
    "0.3": tasks/pushNotificationConfig/set
    "0.1": tasks/pushNotification/set
  rest:
    "1.0": POST /tasks/{taskId}/pushNotificationConfigs
    "0.3": POST /v1/tasks/{taskId}/pushNotificationConfigs
  grpc: {"1.0": CreateTaskPushNotificationConfig, "0.3": CreateTaskPushNotificationConfig}

get_push:
  jsonrpc:
    "1.0": GetTaskPushNotificationConfig
    "0.3": tasks/pushNotificationConfig/get
    "0.1": tasks/pushNotification/get
  rest:
    "1.0": GET /tasks/{taskId}/pushNotificationConfigs/{id}
    "0.3": GET /v1/tasks/{taskId}/pushNotificationConfigs/{id}
  grpc: {"1.0": GetTaskPushNotificationConfig, "0.3": GetTaskPushNotificationConfig}

list_push:
  jsonrpc: {"1.0": ListTaskPushNotificationConfigs, "0.3": tasks/pushNotificationConfig/list}
  rest:
    "1.0": GET /tasks/{taskId}/pushNotificationConfigs
    "0.3": GET /v1/tasks/{taskId}/pushNotificationConfigs
  grpc: {"1.0": ListTaskPushNotificationConfigs, "0.3": ListTaskPushNotificationConfig}

delete_push:
  jsonrpc: {"1.0": DeleteTaskPushNotificationConfig, "0.3": tasks/pushNotificationConfig/delete}
  rest:
    "1.0": DELETE /tasks/{taskId}/pushNotificationConfigs/{id}
    "0.3": DELETE /v1/tasks/{taskId}/pushNotificationConfigs/{id}
  grpc: {"1.0": DeleteTaskPushNotificationConfig, "0.3": DeleteTaskPushNotificationConfig}

extended_card:
  jsonrpc: {"1.0": GetExtendedAgentCard, "0.3": agent/getAuthenticatedExtendedCard}
  rest:
    "1.0": GET /extendedAgentCard
    "0.3": GET /v1/card
    "0.2": GET /agent/authenticatedExtendedCard
  grpc: {"1.0": GetExtendedAgentCard, "0.3": GetAgentCard}
