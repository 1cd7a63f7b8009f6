"""Running `ctdb checkconfig`, and judging what it says."""


def findings(node):
    """Its lines without the summary, which is checked against them, like the exit status."""
    done = node.ctdb("checkconfig")
    *lines, summary = done.stdout.replace(f"{node.base}/", "").splitlines()
    errors = sum(line.startswith("error: ") for line in lines)
    assert (done.returncode, done.stderr) == (int(errors > 0), "")
    assert summary.startswith(f"{errors} error") and f" {len(lines) - errors} warning" in summary
    return lines


def expect(node, *beginnings):
    """Each finding begins with one of these, in any order."""
    lines = findings(node)
    matched = [next((b for b in beginnings if line.startswith(b)), line) for line in lines]
    assert sorted(matched) == sorted(beginnings), lines
    return "\n".join(lines)


def write(node, files):
    for name, text in files.items():
        (node.base / name).parent.mkdir(exist_ok=True)
        (node.base / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def append(node, name, text):
    write(node, {name: (node.base / name).read_text() + text})
