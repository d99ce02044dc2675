"""A client on fasta2a. It reads no card, and makes up the id of each task."""

from driving import Client, drive
from fasta2a.client import A2AClient


class Client01(Client):
    async def send(self, params):
        return (await A2AClient(self.url, self.http).send_task(params["message"]))["result"]

    async def get(self, params):
        return (await A2AClient(self.url, self.http).get_task(params["id"]))["result"]


drive(Client01)
