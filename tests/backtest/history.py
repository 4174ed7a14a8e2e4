from researchkit.drill.world import put


def commit(rig, message, files):
    for name, text in files.items():
        put(rig.project / name, text)
    rig.commit(message)
    return rig.git("rev-parse", "HEAD").strip()


def case(rig, name, message="Mend {name}\n\nFixes: {bug}"):
    """A commit with a defect in NAME.py, and its fix."""
    bug = commit(rig, f"Add {name}", {f"{name}.py": f"def {name}(n):\n    return 1 / n\n"})
    fixed = f"def {name}(n):\n    return 1 / n if n else FUTURE\n"
    return bug, commit(rig, message.format(name=name, bug=bug[:12]), {f"{name}.py": fixed})
