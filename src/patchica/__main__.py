"""`python -m patchica`."""

from patchica.cli.app import main

main()
