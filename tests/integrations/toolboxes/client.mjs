// Makes calls with an official TypeScript client, and prints their results: PACKAGE URL TOKEN CALLS
const [name, url, token, calls] = process.argv.slice(2);
const parts = name.endsWith("sdk") ? ["/client/index.js", "/client/streamableHttp.js"] : ["", ""];
const { Client } = await import(name + parts[0]);
const { StreamableHTTPClientTransport } = await import(name + parts[1]);

const client = new Client({ name: "typescript", version: "1" });
const requestInit = { headers: { Authorization: `Bearer ${token}` } };
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));
await client.listTools();
const results = [];
for (const call of JSON.parse(calls)) {
  const result = await client.callTool(call);
  results.push([result.isError, result.content[0].text]);
}
console.log(JSON.stringify(results));
await client.close();
