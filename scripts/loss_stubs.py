"""Write the type stubs of `quasisecant.losses` from the registry. Run it after adding a loss."""

from inspect import Parameter, signature
from pathlib import Path

from quasisecant import losses

STUBS = Path(__file__).parents[1] / "python" / "quasisecant" / "losses" / "__init__.pyi"


def render() -> str:
    instances = [losses.get(name) for name in losses.names()]
    exported = [*sorted(["Loss", *(type(loss).__name__ for loss in instances)]), "get", "names"]
    lines = [
        "# Written by scripts/loss_stubs.py.",
        "",
        "from quasisecant.losses._loss import Loss, get, names",
        "",
    ]
    lines += ["__all__ = [", *(f'    "{name}",' for name in exported), "]"]
    for loss in instances:
        params, arguments = signature(type(loss)).parameters, ""
        for key, param in params.items():
            star = ", *" if param.kind is Parameter.KEYWORD_ONLY else ""
            arguments += f"{star}, {key}: float = {param.default}"
        lines += ["", f"class {type(loss).__name__}(Loss):"]
        lines += [f"    {key}: float" for key in params]
        lines += [f"    def __init__(self{arguments}) -> None: ..."]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    STUBS.write_text(render(), encoding="utf-8")
