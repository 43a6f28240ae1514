"""Asks askfirst before running a command: python3 gate.py 'git push'"""
import json, os, subprocess, sys, urllib.request


def ask(tool: str, tool_input: dict[str, str]) -> dict:
    call = {"session": "gate.py", "cwd": os.getcwd(), "toolName": tool, "input": tool_input}
    url = os.environ.get("ASKFIRST_URL", "http://127.0.0.1:7483") + "/v1/gate"
    token = os.environ["ASKFIRST_TOKEN"]  # What the data folder's agent-token holds.
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    return json.load(urllib.request.urlopen(urllib.request.Request(url, json.dumps(call).encode(), headers)))


verdict = ask("Bash", {"command": sys.argv[1]})
if verdict["behavior"] != "allow":
    sys.exit(f"Denied: {verdict['message']}")
sys.exit(subprocess.call(["bash", "-c", verdict["updatedInput"]["command"]]))
