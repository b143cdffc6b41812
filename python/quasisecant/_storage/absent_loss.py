"""What a model file keeps of a user's own loss."""

from typing import Any, NoReturn

from quasisecant.losses._loss import Loss


class AbsentLoss(Loss):
    """The name and the parameters of a loss whose code the file does not hold."""

    def __init__(self, name: str, parameters: dict[str, Any]) -> None:
        vars(self).update(name=name, parameters=parameters)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return dict(vars(self)["parameters"])

    def set_params(self, **params: Any) -> NoReturn:
        self._refuse()

    def value(self, t: Any) -> NoReturn:
        self._refuse()

    def subgradient(self, t: Any) -> NoReturn:
        self._refuse()

    def __repr__(self) -> str:
        params = ", ".join(f"{name}={value!r}" for name, value in self.get_params().items())
        return f"<{self.name}({params}), without its code>"

    def _refuse(self) -> NoReturn:
        raise ValueError(
            f"the model file held the name of the loss {self.name!r} but not its code, so the "
            "model can predict but not train; give it the loss again with set_params(loss=...)"
        )
