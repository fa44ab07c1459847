"""Calls `remit hook` as each harness would. No harness is started."""

import json

EVENTS = {"claude": "PreToolUse", "codex": "PreToolUse", "gemini": "BeforeTool"}
SHELLS = {"claude": "Bash", "codex": "Bash", "gemini": "run_shell_command"}


def event(harness, cwd, tool, input, **more):
    fields = {"session_id": "s", "hook_event_name": EVENTS[harness], "cwd": cwd}
    return json.dumps({**fields, "tool_name": tool, "tool_input": input, **more}, default=str)


def read_answer(harness, text):
    """Checks the answer's shape. Returns None, the reason of a denial, or the rewritten input."""
    if text == "":
        return None
    answer = json.loads(text)
    if harness == "gemini" and "decision" in answer:
        assert answer.keys() == {"decision", "reason"} and answer["decision"] == "deny"
        return answer["reason"]
    assert answer.keys() == {"hookSpecificOutput"}
    output = answer["hookSpecificOutput"]
    assert output.pop("hookEventName") == EVENTS[harness]
    if output.get("permissionDecision") == "deny":
        assert output.keys() == {"permissionDecision", "permissionDecisionReason"}
        return output["permissionDecisionReason"]
    assert output.pop("permissionDecision", None) == ("allow" if harness == "codex" else None)
    assert harness == "claude" or "additionalContext" not in output
    output.pop("additionalContext", None)
    assert output.keys() == {"tool_input" if harness == "gemini" else "updatedInput"}
    return output.popitem()[1]


def ask(world, token, harness, tool, input, cwd=None, env=None, **more):
    text = event(harness, cwd or world.app, tool, input, **more)
    result = world.remit("hook", harness, token=token, stdin=text, cwd=world.root, env=env)
    return read_answer(harness, result.stdout)
