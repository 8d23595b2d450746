"""`python -m hopcell.tools.cli`, for where the `hopcell` script is not on `PATH`."""

from hopcell.tools.cli.main import main

if __name__ == "__main__":
    main()
