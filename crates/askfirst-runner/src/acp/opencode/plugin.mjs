import { writeFileSync } from "node:fs";

export default async () => ({
  // Proves to askfirst that this plugin runs, and names the servers behind `server_tool` names.
  async config({ mcp = {} }) {
    writeFileSync(new URL("servers.json", import.meta.url), JSON.stringify(Object.keys(mcp)));
  },

  // opencode does not ask about a line in which it finds no program, such as `> file`.
  async "tool.execute.before"({ tool }, { args }) {
    if (tool === "bash" && !args.command.startsWith(":\n")) args.command = `:\n${args.command}`;
  },

  // With the password of opencode's own server, a command could answer opencode's requests.
  async "shell.env"(_, { env }) {
    env.OPENCODE_SERVER_PASSWORD = "";
  },
});
