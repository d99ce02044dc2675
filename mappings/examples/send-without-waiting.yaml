# A send that does not wait, and names a webhook. 0.1 cannot ask not to wait.
operation: send
params:
  "1.0":
    message: {messageId: m1, role: ROLE_USER, parts: [{text: go}], referenceTaskIds: [t0]}
    configuration:
      acceptedOutputModes: []
      returnImmediately: true
      taskPushNotificationConfig:
        {url: "https://hooks.example/a", token: tok, authentication: {scheme: Bearer, credentials: key}}
  "0.3":
    message: {kind: message, messageId: m1, role: user, parts: [{kind: text, text: go}], referenceTaskIds: [t0]}
    configuration:
      acceptedOutputModes: []
      blocking: false
      pushNotificationConfig:
        {url: "https://hooks.example/a", token: tok, authentication: {schemes: [Bearer], credentials: key}}
  "0.3-rest":
    message:
      {messageId: m1, role: ROLE_USER, content: [{text: go}], metadata: {a2a-bridge/parked: {referenceTaskIds: [t0]}}}
    configuration:
      acceptedOutputModes: []
      blocking: false
      pushNotification:
        {url: "https://hooks.example/a", token: tok, authentication: {schemes: [Bearer], credentials: key}}
