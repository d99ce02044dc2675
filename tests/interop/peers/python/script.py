"""What every Python agent does: it performs the script in the first part of the message.

A script is steps joined by semicolons, such as "start; write Hello; complete". Each step names
a method of the agent's `Turn`, and the rest of the step is its argument.
"""

import asyncio

import httpx

# Making a client loads the certificate store, which is too slow to do for each call.
http = httpx.AsyncClient(timeout=60, trust_env=False)


class Turn:
    """The handling of one message. A subclass adds the steps that depend on its SDK."""

    async def perform(self, script):
        for step in script.split(";"):
            verb, *argument = step.split(maxsplit=1)
            await getattr(self, verb)(*argument)

    async def wait(self, gate_url):
        await http.get(gate_url)

    async def sleep(self, seconds):
        await asyncio.sleep(float(seconds))
