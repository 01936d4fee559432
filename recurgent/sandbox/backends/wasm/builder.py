"""The process that makes the component. It is apart from the host, as that takes much memory."""

from __future__ import annotations

from pathlib import Path


def main(name: str) -> None:
    """Turn the folder's `source` into `worker.wasm`, and that into native code, `worker.cwasm`."""
    import componentize_py
    import wasmtime
    from wasmtime.component import Component

    folder = Path(name)
    componentize_py.componentize(
        wit_path=[folder / "source" / "world.wit"],
        worlds=["worker"],
        features=[],
        all_features=False,
        world_module=None,
        python_path=[str(folder / "source")],
        module_worlds=[],
        app_name="app",
        output_path=folder / "worker.wasm",
        stub_wasi=False,
        import_interface_names=[],
        export_interface_names=[],
        full_names=False,
        intersect_world=None,
    )
    compiled = Component.from_file(wasmtime.Engine(), str(folder / "worker.wasm"))
    # The host takes the file's existence for success.
    (folder / "partial").write_bytes(compiled.serialize())
    (folder / "partial").rename(folder / "worker.cwasm")
