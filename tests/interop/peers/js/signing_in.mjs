// The JavaScript SDKs leave it to the application to act on a card's schemes. This does so.

/** `schemes` are those that the card requires, as {openIdConnectUrl} or {name}. */
export async function headersFor(schemes, { key, client }) {
  if (key) return { [schemes.find((scheme) => scheme.name).name]: key };
  const { openIdConnectUrl } = schemes.find((scheme) => scheme.openIdConnectUrl);
  const metadata = await (await fetch(openIdConnectUrl)).json();
  const grant = await fetch(metadata.token_endpoint, {
    method: "POST",
    headers: { Authorization: `Basic ${btoa(client.join(":"))}` },
    body: new URLSearchParams({ grant_type: "client_credentials" }),
  });
  return { Authorization: `Bearer ${(await grant.json()).access_token}` };
}
