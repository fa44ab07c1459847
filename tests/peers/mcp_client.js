// Drives an MCP server with an official client. See README.md.
const fs = require("fs");

function connect(generation) {
  const self = { name: "test", version: "1" };
  if (generation === "1.x") {
    const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
    const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
    return [new Client(self), StdioClientTransport];
  }
  const { Client } = require("@modelcontextprotocol/client");
  const { StdioClientTransport } = require("@modelcontextprotocol/client/stdio");
  return [new Client(self, { versionNegotiation: { mode: "auto" } }), StdioClientTransport];
}

async function main() {
  const { generation, command, steps } = JSON.parse(fs.readFileSync(0, "utf8"));
  const [client, Transport] = connect(generation);
  await client.connect(
    new Transport({ command: command[0], args: command.slice(1), env: process.env }),
    { timeout: 120000 },
  );
  const answers = [];
  for (const [name, args] of steps)
    answers.push(await (name ? client.callTool({ name, arguments: args }) : client.listTools()));
  console.log(JSON.stringify({ version: client.getNegotiatedProtocolVersion?.(), answers }));
  await client.close();
}

main();
