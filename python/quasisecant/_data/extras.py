"""The libraries that only an extra installs."""

from importlib import import_module
from importlib.util import find_spec


def require(user: str, extra: str, *modules: str) -> None:
    """Import the modules that `user` needs. The error tells an absent library from a broken one."""
    install = f"pip install 'quasisecant[{extra}]'"
    for module in modules:
        library = module.partition(".")[0]
        try:
            import_module(module)
        except Exception as error:  # A library that was built for another NumPy raises ValueError.
            if find_spec(library) is None:
                raise ImportError(f"{user} needs {library}: {install}") from error
            raise ImportError(
                f"{user} needs {library}, which is installed but does not import: {error}. "
                f"For versions that work together, run {install}"
            ) from error
