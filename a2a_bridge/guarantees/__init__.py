"""The promises of the caller's version, kept on behalf of an agent that never made them.

Everything here works on hub values, and decides by `Traits`, never by version: a promise is
supplied where the caller's traits have it and the agent's lack it. Decisions rest on a task's
state, never on the wording of an agent's error.

- `dispatch`: which promises a call needs
- `sending`: messages to finished tasks, and blocking sends that really block
- `streams` and `timed_reader`: the order of events, and where a stream ends
- `follower` and `polling`: exact events from reads of a task, and when those reads are made
- `subscribing`: a snapshot, and then every chunk exactly once
- `capabilities`: what the card offers, and what is emulated
- `emulated_streams`: streams, on an agent that has none
- `emulated_push` and `watches`: webhooks, on an agent that has none
- `listing`: ListTasks, from an index of who created which task
- `misses`: when a task that the agent does not find leaves that index
- `push`: push configs by id, with the relay in the webhook's place
- `aliases`: the task ids that 0.1 callers choose
- `reads`: the bridge's own reads of a task
"""
