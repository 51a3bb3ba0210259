"""Where pip has put the command that came with this module. One on the PATH may be of another release."""

from __future__ import annotations


def find_command() -> str | None:
    import warnings
    from importlib import metadata
    from pathlib import Path

    folder = Path(__file__).parent.parent
    installed = metadata.distributions(name="hsa-loader")
    recorded = (Path(file.locate()) for it in installed for file in it.files or () if file.name == "hsa-loader")
    # `pip install --target` puts it in the first place, and records another.
    for path in [folder / "bin/hsa-loader", *recorded]:
        if path.is_file():
            return str(path)
    warnings.warn("the command hsa-loader was not found, so the runtime is not started; reinstall it", stacklevel=3)
    return None
