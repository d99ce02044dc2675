operation: get
params:
  "1.0": {id: t1, historyLength: 5}
  "0.3": {id: t1, historyLength: 5}
  "0.3-rest": {id: t1, historyLength: 5}
  "0.1": {id: t1, historyLength: 5}
result:
  "1.0":
    id: t1
    contextId: c1
    status: {state: TASK_STATE_CANCELED, timestamp: "2026-01-02T03:04:05.678Z"}
    history: [{messageId: m1, role: ROLE_USER, parts: [{text: go}]}]
    artifacts: [{artifactId: a1, name: draft, parts: [{text: half}]}]
  "0.3":
    kind: task
    id: t1
    contextId: c1
    status: {state: canceled, timestamp: "2026-01-02T03:04:05.678Z"}
    history: [{kind: message, messageId: m1, role: user, parts: [{kind: text, text: go}]}]
    artifacts: [{artifactId: a1, name: draft, parts: [{kind: text, text: half}]}]
  "0.3-rest":
    id: t1
    contextId: c1
    status: {state: TASK_STATE_CANCELLED, timestamp: "2026-01-02T03:04:05.678Z"}
    history: [{messageId: m1, role: ROLE_USER, content: [{text: go}]}]
    artifacts: [{artifactId: a1, name: draft, parts: [{text: half}]}]
  "0.1":
    id: t1
    sessionId: c1
    status: {state: canceled, timestamp: "2026-01-02T03:04:05.678Z"}
    history: [{role: user, parts: [{type: text, text: go}], metadata: {a2a-bridge/parked: {messageId: m1}}}]
    artifacts:
      - {index: 0, name: draft, parts: [{type: text, text: half}], metadata: {a2a-bridge/parked: {artifactId: a1}}}
