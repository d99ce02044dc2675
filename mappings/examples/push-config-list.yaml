operation: list_push
params:
  "1.0": {taskId: t1}
  "0.3": {id: t1}
  "0.3-rest": {taskId: t1}
result:
  "1.0": {configs: [{taskId: t1, id: p1, url: "https://hooks.example/a"}]}
  "0.3": [{taskId: t1, pushNotificationConfig: {id: p1, url: "https://hooks.example/a"}}]
  "0.3-rest":
    configs:
      - {name: tasks/t1/pushNotificationConfigs/p1, pushNotificationConfig: {id: p1, url: "https://hooks.example/a"}}
