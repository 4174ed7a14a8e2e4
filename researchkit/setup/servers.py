"""Which entries in a host's list of MCP servers are ours, and what they should become."""

from collections.abc import Mapping

from researchkit.setup import host_config
from researchkit.setup.files import Edit, Written
from researchkit.setup.hosts import AgentHost, Json, added_by_hosts


def recognised(host: AgentHost, text: str) -> Written:
    """What is ours in a file that came with no receipt: entries with exactly the name and shape that we write."""
    present = host_config.servers(host, text)
    ours = {name: entry for name, entry in present.items() if _has_our_shape(host, name, entry)}
    is_all_ours = host_config.parse(host, text) == {host.servers_key: ours}
    return Written(servers=ours, created=bool(ours) and is_all_ours, added_table=bool(ours))


def register(host: AgentHost, text: str, written: Written, wanted: Mapping[str, Json]) -> Edit:
    """The text with exactly the `wanted` servers of ours. Raises ValueError when that cannot be done safely."""
    present = host_config.servers(host, text)
    ours = {name: entry for name, entry in written.servers.items() if _runs_researchkit(present.get(name))}
    now_written = written.model_copy(update={"servers": {}})
    expected = dict(present)
    remarks = []

    no_longer_wanted = sorted(ours.keys() - wanted.keys())
    for name in no_longer_wanted:
        if changed := _changed_keys(present[name], ours[name]):
            now_written.servers[name] = ours[name]
            remarks.append(f"keeps the server {name}, since you changed its {', '.join(changed)}. Remove it by hand.")
        else:
            del expected[name]

    for name, entry in wanted.items():
        if name in present and name not in ours:
            remarks.append(f"has another server called {name}, which was kept.")
        else:
            expected[name] = _merged(present=present.get(name, {}), written=ours.get(name, {}), wanted=entry)
            now_written.servers[name] = entry
        if _runs_researchkit(present.get(name)) and (variables := _variables_with_values(host, present[name])):
            remarks.append(f"sets {', '.join(variables)} for {name}. Remove that unless you put it there yourself.")

    edited = host_config.with_servers(host, text, present=present, expected=expected, written=now_written)
    return Edit(edited, now_written, remarks)


def _runs_researchkit(entry: object) -> bool:
    """A receipt can come with a clone, so it is believed only about entries that could be ours."""
    if not isinstance(entry, dict):
        return False
    args = entry.get("args")
    if not isinstance(args, list) or "mcp" not in args:
        return False
    words = [entry.get("command"), *args]
    return any("researchkit" in str(word) for word in words)


def _has_our_shape(host: AgentHost, name: str, entry: Json) -> bool:
    if not _runs_researchkit(entry):
        return False
    args = entry["args"][3:] if entry["args"][:3] == ["-P", "-m", "researchkit"] else entry["args"]
    serving = ["mcp"] if name == "researchkit" else ["mcp", "--persona", name]
    if args not in (serving, [*serving, *host.workspace_args]):
        return False
    variables = entry.get("env_vars") or entry.get("env") or []
    if not isinstance(variables, list | dict) or (host.strips_variables and not variables):
        return False
    as_we_would_write_it = host.entry([entry.get("command", ""), *entry["args"]], list(map(str, variables)))
    return not _changed_keys(entry, as_we_would_write_it)


def _changed_keys(entry: Json, written: Json) -> list[str]:
    """Those whose value is neither what we wrote nor what a host adds by itself."""
    added = added_by_hosts()
    return [key for key, value in entry.items() if value not in (written.get(key), added.get(key))]


def _merged(*, present: Json, written: Json, wanted: Json) -> Json:
    """What is still as we wrote it follows us. What the user added or changed stays."""
    merged = dict(present)
    for key, value in wanted.items():
        current = present.get(key)
        if current == written.get(key):
            merged[key] = value
        elif key == "env" and isinstance(current, dict):
            merged[key] = value | current
        elif key == "env_vars" and isinstance(current, list):
            missing = [variable for variable in value if variable not in current]
            merged[key] = current + missing
    return merged


def _variables_with_values(host: AgentHost, entry: Json) -> list[str]:
    """Those that get a value, rather than being passed on by name."""
    env = entry.get("env")
    if not isinstance(env, dict):
        return []
    reference = host.variable_reference or "${%s}"
    return [name for name, value in env.items() if value != reference % name]
