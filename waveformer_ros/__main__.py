"""`python -m waveformer_ros` is the `waveformer` command."""

from waveformer_ros.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
