"""The bridge between real SDKs: nothing here is mocked.

    pins/      the exact packages of each SDK and of an OAuth server, installed under .cache/
    peers/     an agent and a client on each SDK, run as child processes
    harness/   starts them, and gives the tests one vocabulary for all versions

Agents have no behaviour of their own. The first part of a message is a script, and they perform it:

    say TEXT                  reply with a message, and make no task
    start                     make or resume the task, and set it working
    write TEXT                begin the artifact; `append` and `append_last` add chunks to it
    echo                      make the artifact of the message's other parts
    report                    write those parts as JSON text, just as the agent's SDK read them
    wait GATE                 stand still until the test opens the gate
    sleep SECONDS             stand still for a time (Python agents only)
    ask TEXT                  pause at input-required
    complete, fail TEXT       end the task

A test that takes `caller` runs for the cross-version pairs, unless `for_pairs` names others. There
are 72: a plain run takes a fixed half (`in_sample`), and `INTEROP=all` takes them all.

One bridge and one process for each peer serve the whole run; their logs are in pytest's temporary
folder. To change a Python pin, edit the `.in` file and run the command at the top of its `.txt`.
Keep download addresses and `funding` links out of the npm lock files.
"""

import pytest

pytest.register_assert_rewrite("tests.interop.harness")
