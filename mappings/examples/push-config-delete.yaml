# `id` is the config in 1.0, and the task in 0.3.
operation: delete_push
params:
  "1.0": {taskId: t1, id: p1}
  "0.3": {id: t1, pushNotificationConfigId: p1}
  "0.3-rest": {taskId: t1, id: p1}
result:
  "1.0": {}
  "0.3": null
  "0.3-rest": {}
