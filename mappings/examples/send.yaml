# The params of a send, with every kind of part.
operation: send
params:
  "1.0":
    message:
      messageId: m1
      role: ROLE_USER
      taskId: t1
      contextId: c1
      parts:
        - {text: "# Invoice", mediaType: text/markdown}
        - {data: {total: 12}}
        - {data: [1, 2]}
        - {raw: aGk=, mediaType: text/plain, filename: hi.txt}
        - {url: "https://files.example/a.png", mediaType: image/png}
    configuration: {acceptedOutputModes: [text/plain], historyLength: 2}
    metadata: {trace_me: true}
  "0.3":
    message:
      kind: message
      messageId: m1
      role: user
      taskId: t1
      contextId: c1
      parts:
        - {kind: text, text: "# Invoice", metadata: {a2a-bridge/parked: {mediaType: text/markdown}}}
        - {kind: data, data: {total: 12}}
        - {kind: data, data: {value: [1, 2]}, metadata: {data_part_compat: true}}
        - {kind: file, file: {bytes: aGk=, mimeType: text/plain, name: hi.txt}}
        - {kind: file, file: {uri: "https://files.example/a.png", mimeType: image/png}}
    configuration: {acceptedOutputModes: [text/plain], historyLength: 2, blocking: true}
    metadata: {trace_me: true}
  "0.3-rest":
    message:
      messageId: m1
      role: ROLE_USER
      taskId: t1
      contextId: c1
      content:
        - {text: "# Invoice", metadata: {a2a-bridge/parked: {mediaType: text/markdown}}}
        - {data: {data: {total: 12}}}
        - {data: {data: {value: [1, 2]}}, metadata: {data_part_compat: true}}
        - {file: {fileWithBytes: aGk=, mimeType: text/plain, name: hi.txt}}
        - {file: {fileWithUri: "https://files.example/a.png", mimeType: image/png}}
    configuration: {acceptedOutputModes: [text/plain], historyLength: 2, blocking: true}
    metadata: {trace_me: true}
  "0.1":
    id: t1
    sessionId: c1
    message:
      role: user
      metadata: {a2a-bridge/parked: {messageId: m1}}
      parts:
        - {type: text, text: "# Invoice", metadata: {a2a-bridge/parked: {mediaType: text/markdown}}}
        - {type: data, data: {total: 12}}
        - {type: data, data: {value: [1, 2]}, metadata: {data_part_compat: true}}
        - {type: file, file: {bytes: aGk=, data: aGk=, mimeType: text/plain, name: hi.txt}}
        - type: file
          file: {uri: "https://files.example/a.png", url: "https://files.example/a.png", mimeType: image/png}
    acceptedOutputModes: [text/plain]
    historyLength: 2
    metadata: {trace_me: true}
