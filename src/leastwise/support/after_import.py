"""Calling a function once another library has been imported, without importing it."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType

Callback = Callable[[ModuleType], None]


def after_import(name: str, callback: Callback) -> None:
    """Hand the module to `callback`: now if it is loaded, and otherwise whenever it is."""
    if (module := sys.modules.get(name)) is not None:
        callback(module)
        return
    _WATCHER.waiting.setdefault(name, []).append(callback)
    if _WATCHER not in sys.meta_path:
        sys.meta_path.insert(0, _WATCHER)


@dataclass(eq=False)
class _Watcher:
    """A finder that leaves the finding to the others, and wraps the awaited modules' loaders."""

    waiting: dict[str, list[Callback]] = field(default_factory=dict)
    finding: set[str] = field(default_factory=set)  # since another such finder may ask this one

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.waiting or name in self.finding:
            return None
        self.finding.add(name)
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            spec = next(filter(None, (one.find_spec(name, path, target) for one in finders)), None)
        finally:
            self.finding.remove(name)
        if spec is not None and spec.loader is not None:
            spec.loader = _ReportingLoader(spec, spec.loader)
        return spec


class _ReportingLoader(Loader):
    """Loads as the module's own loader does, and then makes the calls that waited for it."""

    def __init__(self, spec: ModuleSpec, loader: Loader) -> None:
        self._spec = spec
        self._loader = loader

    def __getattr__(self, name: str) -> object:
        return getattr(object.__getattribute__(self, "_loader"), name)

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        return self._loader.create_module(spec)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = self._loader
        module.__loader__ = self._loader
        self._loader.exec_module(module)
        for callback in _WATCHER.waiting.pop(self._spec.name, []):
            callback(module)


_WATCHER = _Watcher()
