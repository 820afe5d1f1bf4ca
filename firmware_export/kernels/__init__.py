"""The matrix kernels. Each is a module here and a header in runtime/, and is on no list."""

from importlib import import_module
from pkgutil import iter_modules

from firmware_export.kernels import portable
from firmware_export.kernels.kernel import Kernel

_SHARED = ("kernel", "depthwise")
_MODULES = [module.name for module in iter_modules(__path__) if module.name not in _SHARED]
KERNELS: list[Kernel] = sorted(
    (import_module(f"{__name__}.{name}").KERNEL for name in _MODULES),
    key=lambda kernel: kernel.rank,
)
PORTABLE = portable.KERNEL
TUNED = tuple(kernel for kernel in KERNELS if kernel is not PORTABLE)

# The kernels that each target is meant for. Every export also carries the portable one.
TARGETS = {"cortex-m": tuple(kernel for kernel in TUNED if kernel.target.startswith("cortex-m"))}
TARGETS |= {kernel.target: (kernel,) for kernel in sorted(KERNELS, key=lambda k: k.target)}
