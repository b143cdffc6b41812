"""`python -m quasisecant` is the command line."""

from quasisecant._cli.commands import main

if __name__ == "__main__":
    main(prog_name="quasisecant")
