"""Runs a WASI program, and exits as it does."""

import sys

import wasmtime


def main() -> None:
    engine = wasmtime.Engine()
    store = wasmtime.Store(engine)
    system = wasmtime.WasiConfig()
    system.inherit_stdout()
    system.inherit_stderr()
    store.set_wasi(system)
    linker = wasmtime.Linker(engine)
    linker.define_wasi()
    program = linker.instantiate(store, wasmtime.Module.from_file(engine, sys.argv[1]))
    try:
        program.exports(store)["_start"](store)
    except wasmtime.ExitTrap as stop:
        sys.exit(stop.code)


if __name__ == "__main__":
    main()
