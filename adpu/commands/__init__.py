"""The commands: arguments only. Each imports its work when run, so that --help is instant."""
