# In the params of 0.3-rest, `taskId` goes into the path.
operation: set_push
params:
  "1.0": {taskId: t1, id: p1, url: "https://hooks.example/a"}
  "0.3": {taskId: t1, pushNotificationConfig: {id: p1, url: "https://hooks.example/a"}}
  "0.3-rest":
    taskId: t1
    parent: tasks/t1
    configId: p1
    config:
      {name: tasks/t1/pushNotificationConfigs/p1, pushNotificationConfig: {id: p1, url: "https://hooks.example/a"}}
result:
  "1.0": {taskId: t1, id: p1, url: "https://hooks.example/a"}
  "0.3": {taskId: t1, pushNotificationConfig: {id: p1, url: "https://hooks.example/a"}}
  "0.3-rest":
    {name: tasks/t1/pushNotificationConfigs/p1, pushNotificationConfig: {id: p1, url: "https://hooks.example/a"}}
