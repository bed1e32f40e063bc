"""Run the command line as `python -m combiner.cli`."""

from combiner.cli import main

main(prog_name="combiner")
