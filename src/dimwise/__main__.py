from dimwise.cli import script

script()
