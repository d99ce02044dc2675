// An OAuth server on oidc-provider. Arguments: a port, and the clients as {id: {secret, audience}}.

import { generateKeyPairSync } from "node:crypto";
import Provider from "oidc-provider";

const [port, clients] = process.argv.slice(2).map((text) => JSON.parse(text));
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });

const provider = new Provider(`http://127.0.0.1:${port}`, {
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  clients: Object.entries(clients).map(([id, { secret }]) => ({
    client_id: id,
    client_secret: secret,
    grant_types: ["client_credentials"],
    redirect_uris: [],
    response_types: [],
  })),
  features: {
    devInteractions: { enabled: false },
    clientCredentials: { enabled: true },
    resourceIndicators: {
      defaultResource: (_context, client) => clients[client.clientId].audience,
      getResourceServerInfo: () => ({ scope: "call", accessTokenFormat: "jwt" }),
    },
  },
});

provider.listen(port, "127.0.0.1");
