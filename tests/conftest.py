import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis.internal.conjecture import providers

pytest.register_assert_rewrite("tests.support", "tests.properties.minima")

# Hypothesis also draws the constants of whichever modules are loaded. Those depend on the tests
# that a worker ran before, so a seed alone would not fix the examples. No setting turns this off.
if hasattr(providers, "_local_constants"):
    providers._get_local_constants = lambda: providers._local_constants

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=20,
    suppress_health_check=[HealthCheck.too_slow],
)
# For `scripts/dev.py verify`, which asks for it with --hypothesis-profile.
settings.register_profile(
    "fresh",
    settings.get_profile("seeded"),
    derandomize=False,
    phases=[Phase.explicit, Phase.generate, Phase.shrink],
)
# For `scripts/faults.py`, to which any failing example will do.
settings.register_profile(
    "unshrunk", settings.get_profile("seeded"), phases=[Phase.explicit, Phase.generate]
)
settings.load_profile("seeded")
