operation: stream
event:
  "1.0":
    artifactUpdate:
      {taskId: t1, contextId: c1, append: true, lastChunk: true, artifact: {artifactId: a1, parts: [{text: end}]}}
  "0.3":
    kind: artifact-update
    taskId: t1
    contextId: c1
    append: true
    lastChunk: true
    artifact: {artifactId: a1, parts: [{kind: text, text: end}]}
  "0.3-rest":
    artifactUpdate:
      {taskId: t1, contextId: c1, append: true, lastChunk: true, artifact: {artifactId: a1, parts: [{text: end}]}}
  "0.1":
    id: t1
    artifact:
      index: 0
      append: true
      lastChunk: true
      parts: [{type: text, text: end}]
      metadata: {a2a-bridge/parked: {artifactId: a1}}
