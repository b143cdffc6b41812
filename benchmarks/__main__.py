"""List the benchmarks, or run one: `python -m benchmarks [NAME [ARGUMENTS]]`."""

import ast
import runpy
import sys
from pathlib import Path


def summaries() -> dict[str, str]:
    """The modules that can be run. They are parsed, since importing some needs their peers."""
    folder, found = Path(__file__).parent, {}
    for path in *folder.glob("[!_]*.py"), *folder.glob("*/__main__.py"):
        docstring = ast.get_docstring(ast.parse(path.read_text(encoding="utf-8"))) or ""
        name = path.relative_to(folder).with_suffix("").parts[0]
        if f"python -m benchmarks {name}" in docstring:
            found[name] = docstring.splitlines()[0]
    return dict(sorted(found.items()))


def main() -> None:
    known, name = summaries(), next(iter(sys.argv[1:]), "--help")
    if name in known:
        del sys.argv[1]
        runpy.run_module(f"benchmarks.{name}", run_name="__main__", alter_sys=True)
    elif name in ("-h", "--help"):
        print(__doc__, "", *(f"{each:14}{summary}" for each, summary in known.items()), sep="\n")
    else:
        sys.exit(f"there is no benchmark {name!r}; choose from {', '.join(known)}")


if __name__ == "__main__":
    main()
