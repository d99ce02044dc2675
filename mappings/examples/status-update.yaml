operation: stream
event:
  "1.0": {statusUpdate: {taskId: t1, contextId: c1, status: {state: TASK_STATE_WORKING}}}
  "0.3": {kind: status-update, taskId: t1, contextId: c1, status: {state: working}, final: false}
  "0.3-rest": {statusUpdate: {taskId: t1, contextId: c1, status: {state: TASK_STATE_WORKING}, final: false}}
  "0.1": {id: t1, status: {state: working}, final: false}
