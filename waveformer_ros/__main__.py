"""The `waveformer` command as a process, which `python -m waveformer_ros` also starts."""

import gc

from waveformer_ros.cli import main


def run() -> int:
    # Looking for cycles among torch's modules, as they load and again at exit, would take a third of a second.
    gc.set_threshold(200_000)
    try:
        return main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    raise SystemExit(run())
