"""The bridge's settings of its process, for the proxies that it is compared with."""

from importlib.util import module_from_spec, spec_from_file_location

from benchmarks.processes import CHECKOUT

# The file is loaded alone, since the SDK proxy's environment lacks what the package imports.
_spec = spec_from_file_location("tuning", CHECKOUT / "a2a_bridge/app/tuning.py")
_tuning = module_from_spec(_spec)
_spec.loader.exec_module(_tuning)

tune_process = _tuning.tune_process
release_unused_memory = _tuning.release_unused_memory
