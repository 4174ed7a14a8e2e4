"""The command line: parse and print. `main.py` lists the commands, and imports each when it is run."""
