"""The bridge's settings of its process, for the proxies that it is compared with."""

from importlib.util import module_from_spec, spec_from_file_location

from benchmarks.processes import CHECKOUT


def tune_like_the_bridge() -> None:
    """Loads the one file, since the SDK proxy's environment lacks what the package imports."""
    spec = spec_from_file_location("tuning", CHECKOUT / "a2a_bridge/app/tuning.py")
    tuning = module_from_spec(spec)
    spec.loader.exec_module(tuning)
    tuning.tune_process()
