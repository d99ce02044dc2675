# A direct reply. A 0.1 caller gets it inside a completed task.
operation: send
result:
  "1.0": {message: {messageId: m2, role: ROLE_AGENT, parts: [{text: hi}]}}
  "0.3": {kind: message, messageId: m2, role: agent, parts: [{kind: text, text: hi}]}
  "0.3-rest": {message: {messageId: m2, role: ROLE_AGENT, content: [{text: hi}]}}
